/* Finding the pieces, and telling a use that the program means from one that it does not. */
#include "fuzz/mutators/payloads.h"

#include "base/bytes.h"
#include "base/guest.h"
#include "base/text.h"
#include "fuzz/mutators/input_index.h"
#include "load/launch.h"
#include "load/mappings.h"
#include "model/detect/canary.h"
#include "model/detect/traversal.h"
#include "model/fs/descriptors.h"

#define SHORTEST_PIECE 2
/* A shorter one has to be a whole word of the string. */
#define SHORTEST_PART_OF_WORD 5
#define PIECES_PER_STRING 4
#define ARGUMENTS_SEARCHED 16

struct piece {
    const char *string;
    struct bytes bytes;
    uint32_t flags; /* of the message that it occurs in */
    uint64_t site;
};

/* The site of a command that the user has typed, and whose shell is therefore left alone. */
static uint64_t typed_command;

static bool is_inside_word(const char *string, size_t at)
{
    return at && is_in_word(string[at - 1]) && is_in_word(string[at]);
}

/* Moves on to the next piece of its string that an untrusted message holds. */
static bool next_piece(struct piece *piece)
{
    const char *string = piece->string;
    size_t size = strlen(string);
    size_t at = piece->bytes.data ? (char *)piece->bytes.data + piece->bytes.size - string : 0;
    for (; at < size; at++) {
        /* The input and the string may each have a space of their own before the piece. */
        if (string[at] == ' ')
            continue;
        struct bytes rest = {(const uint8_t *)string + at, size - at};
        size_t length = input_longest(rest, &piece->flags), whole = length;
        while (length < SHORTEST_PART_OF_WORD && whole && is_inside_word(string, at + whole))
            whole--;
        if (length >= SHORTEST_PART_OF_WORD ||
            (whole >= SHORTEST_PIECE && !is_inside_word(string, at)))
            return piece->bytes = (struct bytes){rest.data, whole}, true;
    }
    return false;
}

static size_t offset_of(const struct piece *piece)
{
    return (const char *)piece->bytes.data - piece->string;
}

/* The piece becomes its first `kept` bytes, and then the rest of these. */
static void add(const struct piece *piece, size_t kept, const char *step, size_t steps,
                const char *end, const char *ending)
{
    struct text text = {0};
    memcpy(text.data, piece->bytes.data, text.size = MIN(kept, PAYLOAD_LIMIT));
    while (steps-- && text.size <= PAYLOAD_LIMIT)
        text_add(&text, "%s", step);
    text_add(&text, "%s%s", end, ending);
    input_add_payload(piece->site, piece->bytes, (struct bytes){(uint8_t *)text.data, text.size});
}

static size_t count_slashes(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += *path == '/';
    return count;
}

/* The length of the piece up to its last such character, with it; or 0. */
static size_t through_last(const struct piece *piece, char c)
{
    size_t size = piece->bytes.size;
    while (size && piece->bytes.data[size - 1] != c)
        size--;
    return size;
}

static void add_climbs(const struct piece *piece, const char *base)
{
    size_t steps = count_slashes(piece->string) + (*piece->string == '/' ? 0 : count_slashes(base));
    size_t folder = through_last(piece, '/'), dot = through_last(piece, '.');
    char ending[16] = "";
    if (dot > folder + 1 && piece->bytes.size - dot < sizeof ending - 1)
        memcpy(ending, piece->bytes.data + dot - 1, piece->bytes.size - dot + 1);
    add(piece, folder, "../", steps, CANARY, "");
    if (*ending)
        add(piece, folder, "../", steps, CANARY, ending);
    add(piece, 0, "", 0, "/" CANARY, ending);
    /* For checks that look only at the start, remove ../ once, or come before decoding. */
    add(piece, folder, "./../", steps, CANARY, ending);
    add(piece, folder, "....//", steps, CANARY, ending);
    add(piece, folder, "%2e%2e/", steps, CANARY, ending);
    add(piece, folder, "..%2f", steps, CANARY, ending);
}

/* What the user types may name any file or command. Only what the recording did with it counts. */
static bool is_typed(const struct piece *piece)
{
    return piece->flags & MESSAGE_TYPED && model_patch.count;
}

/* Whether no further folder lies between that one and the piece. What does lie there may be input
 * too, in another form: an escape, or a space. */
static bool is_directly_in(const struct piece *piece, const char *base)
{
    for (size_t i = strlen(base) + 1; i < offset_of(piece); i++)
        if (piece->string[i] == '/')
            return false;
    return true;
}

/* Whether the program has put a folder of its own before the piece, or else shows in another way
 * that it means the path to stay in one. */
static bool means_folder(const struct piece *piece, const struct call *call, const char *base,
                         bool is_based_elsewhere)
{
    size_t start = offset_of(piece), length = strlen(base), slashes = 0;
    for (size_t i = 0; i <= start; i++)
        slashes += piece->string[i] == '/' && i;
    bool is_made_absolute = !strncmp(piece->string, base, length) && is_directly_in(piece, base);
    if (slashes && !is_made_absolute)
        return true;
    if (piece->flags & MESSAGE_FROM_PEER)
        return !start ? *piece->string != '/' : is_made_absolute;
    return !is_typed(piece) && (start ? is_made_absolute : *piece->string != '/') &&
           (is_based_elsewhere || traversal_creates(call));
}

static bool fetch_string(char string[PATH_LIMIT], const char *given)
{
    long length = guest_strnlen(given, PATH_LIMIT - 1);
    if (length > 0)
        guest_copy(string, given, length), string[length] = 0;
    return length > 0;
}

static bool path_of(const struct inode *directory, char path[PATH_LIMIT])
{
    return directory && current_process->root == kernel.root &&
           (directory->dentry || directory == kernel.root) &&
           dentry_try_path(directory->dentry, path);
}

static void probe_paths(const struct call *call)
{
    char string[PATH_LIMIT], base[PATH_LIMIT];
    const struct call_row *row = call_row(call->number);
    for (unsigned i = 0; i < row->argument_count; i++) {
        bool has_fd =
            i && row->arguments[i - 1].type == ARGUMENT_DIRFD && (int)call->args[i - 1] != AT_FDCWD;
        const struct file *file = has_fd ? descriptor_find(call->args[i - 1]) : NULL;
        if (row->arguments[i].type != ARGUMENT_PATH ||
            !fetch_string(string, (const char *)call->args[i]) ||
            !path_of(file ? file->inode : current_process->directory, base))
            continue;
        bool is_based_elsewhere = has_fd || strcmp(base, plan->worlds->directory);
        struct piece piece = {string, .site = site_of_call()};
        for (int n = 0; n < PIECES_PER_STRING && next_piece(&piece); n++) {
            if (means_folder(&piece, call, base, is_based_elsewhere))
                add_climbs(&piece, base);
            else if (is_directly_in(&piece, base))
                break;
        }
    }
}

static bool is_in_binaries(struct bytes word)
{
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.binary && piece.protection == PROT_READ && piece.kind != MAPPING_C_LIBRARY)
            for (const uint8_t *at = (void *)piece.start; at + word.size <= (uint8_t *)piece.end;
                 at++)
                if (*at == *word.data && !memcmp(at, word.data, word.size))
                    return true;
    return false;
}

static bool is_in_path(uint8_t c)
{
    return is_in_word(c) || c == '/' || c == '.';
}

/* A shell escape, such as vi's :!, hands over a command that the user has typed. The first word of
 * any other command is the program's own. */
static bool is_shell_escape(const char *command)
{
    uint32_t flags = 0;
    struct bytes word = {(const uint8_t *)command, strlen(command)};
    word.size = bytes_span(word, is_in_path);
    if (!model_patch.count || !input_has_typed())
        return false;
    return word.size < SHORTEST_PIECE || input_longest(word, &flags) == word.size ||
           !is_in_binaries(word);
}

static void probe_argument(struct piece piece)
{
    static const char *const payloads[] = {";" CANARY ";",   "$(" CANARY ")",    "`" CANARY "`",
                                           "';" CANARY ";'", "\";" CANARY ";\"", "\n" CANARY "\n",
                                           "|" CANARY "|",   "&" CANARY "&",     CANARY};
    for (int n = 0; n < PIECES_PER_STRING && next_piece(&piece); n++)
        for (size_t i = 0; i < COUNT(payloads); i++)
            add(&piece, MIN(piece.bytes.size, 1) * (i < 8 && !offset_of(&piece)), "", 0,
                payloads[i], "");
}

static void probe_command(const struct call *call)
{
    char string[PATH_LIMIT], base[PATH_LIMIT];
    const uint64_t *args = call->args + (call->number == SYS_execveat);
    const char *argument = NULL;
    uint64_t site = current_process->is_spawned ? current_process->spawn_site : site_of_call();
    struct piece piece = {string, .site = site};
    bool is_command = false;
    for (size_t i = 1; i < ARGUMENTS_SEARCHED && site != typed_command &&
                       guest_copy(&argument, (char **)args[1] + i, sizeof argument) && argument;
         i++) {
        if (!fetch_string(string, argument))
            continue;
        if (is_command && strcmp(string, "--") && is_shell_escape(string))
            typed_command = site;
        else
            probe_argument(piece);
        is_command = !strcmp(string, "-c") || (is_command && !strcmp(string, "--"));
    }
    if (site == typed_command || !fetch_string(string, (const char *)args[0]) ||
        !path_of(current_process->directory, base))
        return;
    for (int n = 0; n < PIECES_PER_STRING && next_piece(&piece); n++)
        add(&piece, 0, "", 0, CANARY, ""), add_climbs(&piece, base);
}

void payloads_on_call(const struct call *call)
{
    if (call->number == SYS_execve || call->number == SYS_execveat) {
        if (plan->detectors & DETECTOR_INJECTION)
            probe_command(call);
    } else if (plan->detectors & DETECTOR_TRAVERSAL && traversal_is_sink(call) &&
               !launch_is_loader(current->context.rip) &&
               !(current_process->is_spawned && current_process->spawn_site == typed_command)) {
        probe_paths(call);
    }
}
