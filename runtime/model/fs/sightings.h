/* A world has only the files that its own process used. Once a run has several processes, a name
 * stands for what the first of them to look at it from then on found when it was recorded. */
#pragma once
#include "model/fs/inode.h"

/* What the name stood for when the run's tree began, or NULL if no process has shown that. */
const struct sighting *sightings_find(const char *directory, const char *name);
/* Gives a regular file the best of the nodes that processes have for it, from that sighting on. */
void sightings_choose_node(struct inode *inode, const struct sighting *first);
/* The file takes the node, if that is the patched one or holds more of it. */
void sightings_offer_node(struct inode *inode, const struct node *node);
/* Those of a directory, one after the other. The first is found with NULL. */
const struct sighting *sightings_next(const char *directory, const struct sighting *previous);
bool nodes_are_of_one_file(const struct node *a, const struct node *b);
