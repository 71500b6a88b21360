/* System V shared memory with a key, and semaphores, are shared with a child. */
#include "runtime/model/check.h"

#include <sys/sem.h>
#include <sys/shm.h>

int main(void)
{
    int segment = shmget(0x45000000 + getpid(), 5000, IPC_CREAT | IPC_EXCL | 0600);
    int set = semget(IPC_PRIVATE, 2, 0600), *shared = shmat(segment, NULL, 0);
    struct shmid_ds status;
    unsigned short values[2];
    CHECK(shared != (void *)-1 && !shmctl(segment, IPC_STAT, &status) &&
          !shmctl(segment, IPC_RMID, NULL));
    pid_t child = fork();
    if (!child) {
        shared[1100] = getpid();
        return semop(set, &(struct sembuf){1, 3, 0}, 1);
    }
    CHECK(!semop(set, &(struct sembuf){1, -1, 0}, 1) && shared[1100] == child);
    CHECK(!semctl(set, 0, GETALL, values) && !semctl(set, 0, IPC_RMID) && status_of(child) == 0);
    SAY("%d %d %zu\n", shared[1100], values[1], status.shm_segsz);
    CHECK(!shmdt(shared));
}
