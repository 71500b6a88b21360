/* System V semaphores. */
#include "runtime/model/conformance/harness.h"

#include <sys/sem.h>
#include <sys/wait.h>

static int change(int set, int index, int amount, int flags)
{
    return semop(set, &(struct sembuf){index, amount, flags}, 1);
}

TEST(semaphores_start_at_zero_and_keep_their_values)
{
    int set = semget(IPC_PRIVATE, 2, 0600), other = semget(IPC_PRIVATE, 2, 0600);
    unsigned short values[2] = {3, 4};
    CHECK(set >= 0 && other >= 0 && set != other && semctl(set, 1, GETVAL) == 0);
    CHECK(!semctl(set, 0, SETALL, values) && !change(set, 1, -3, 0) && !semctl(set, 0, SETVAL, 9));
    CHECK(!semctl(set, 0, GETALL, values) && values[0] == 9 && values[1] == 1);
    CHECK(semctl(other, 0, GETVAL) == 0);
    CHECK(!semctl(set, 0, IPC_RMID) && !semctl(other, 0, IPC_RMID));
    CHECK(change(set, 0, 1, 0) < 0 && errno == EINVAL);
}

TEST(semaphore_operations_are_done_all_or_none)
{
    int set = semget(IPC_PRIVATE, 2, 0600);
    struct sembuf both[] = {{0, 1, 0}, {1, -1, IPC_NOWAIT}}, in_turn[] = {{0, 2, 0}, {0, -1, 0}};
    CHECK(semop(set, both, 2) < 0 && errno == EAGAIN && semctl(set, 0, GETVAL) == 0);
    CHECK(!semop(set, in_turn, 2) && semctl(set, 0, GETVAL) == 1);
    CHECK(semtimedop(set, &(struct sembuf){0, 0, 0}, 1, &(struct timespec){0, 1000000}) < 0 &&
          errno == EAGAIN);
    CHECK(change(set, 2, 1, 0) < 0 && errno == EFBIG);
    CHECK(change(set, 0, 32767, 0) < 0 && errno == ERANGE);
    CHECK(semctl(set, 0, SETVAL, -1) < 0 && errno == ERANGE);
    CHECK(semctl(set, 2, GETVAL) < 0 && errno == EINVAL);
    CHECK(semget(IPC_PRIVATE, 0, 0600) < 0 && errno == EINVAL);
    CHECK(!semctl(set, 0, IPC_RMID));
}

TEST(semaphore_waits_for_a_child_whose_end_undoes_its_changes)
{
    int set = semget(IPC_PRIVATE, 2, 0600), status;
    CHECK(!semctl(set, 1, SETVAL, 1));
    pid_t child = fork();
    if (!child)
        _exit(change(set, 1, -1, SEM_UNDO) || change(set, 0, 1, 0));
    CHECK(!change(set, 0, -1, 0) && !change(set, 1, -1, 0));
    CHECK(waitpid(child, &status, 0) == child && !status && !semctl(set, 0, IPC_RMID));
}
