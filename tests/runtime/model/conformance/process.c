/* What a process can ask and set about itself: ids, limits, scheduling and prctl. */
#include "runtime/model/conformance/harness.h"
#include <grp.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/wait.h>

/* For settings that belong to one thread, and that a user may not be able to undo. */
#define TEST_IN_THREAD(rule)                                                                       \
    static void thread_##rule(void);                                                               \
    TEST(rule)                                                                                     \
    {                                                                                              \
        join(start_thread(thread_##rule));                                                         \
    }                                                                                              \
    static void thread_##rule(void)

TEST(the_calls_for_ids_agree)
{
    uid_t real, effective, saved;
    CHECK(getresuid(&real, &effective, &saved) == 0 && real == getuid() && effective == geteuid());
    CHECK(getresgid(&real, &effective, &saved) == 0 && real == getgid() && effective == getegid());
    CHECK(getppid() != getpid() && getpgid(0) == getpgrp() && getsid(0) == getsid(getpid()));
}

TEST(a_missing_process_is_reported)
{
    CHECK_FAILS(getpgid(NO_SUCH_PID), ESRCH);
    CHECK_FAILS(getsid(NO_SUCH_PID), ESRCH);
    CHECK_FAILS(setpriority(PRIO_PROCESS, NO_SUCH_PID, 19), ESRCH);
    CHECK_FAILS(sched_getscheduler(NO_SUCH_PID), ESRCH);
}

TEST(seteuid_keeps_the_real_and_saved_ids)
{
    uid_t real, effective, saved;
    if (geteuid() != 0)
        return;
    drop_privileges();
    CHECK(getresuid(&real, &effective, &saved) == 0 && real == 0 && effective == NOBODY &&
          saved == 0);
}

TEST(a_user_cannot_take_other_ids)
{
    drop_privileges();
    CHECK_FAILS(setuid(12), EPERM);
    CHECK_FAILS(setgid(34), EPERM);
    CHECK_FAILS(setgroups(0, NULL), EPERM);
}

TEST(groups_are_read_back)
{
    gid_t old[256], found[2];
    if (geteuid() != 0)
        return;
    int count = getgroups(COUNT(old), old);
    CHECK(count >= 0 && setgroups(2, (gid_t[]){5, 7}) == 0 && getgroups(0, NULL) == 2);
    CHECK_FAILS(getgroups(1, found), EINVAL);
    CHECK(getgroups(2, found) == 2 && found[0] == 5 && found[1] == 7 && setgroups(count, old) == 0);
}

TEST(there_is_no_child_to_wait_for)
{
    siginfo_t info;
    CHECK_FAILS(wait(NULL), ECHILD);
    CHECK_FAILS(waitpid(-getpgrp(), NULL, WNOHANG), ECHILD);
    CHECK_FAILS(waitid(P_ALL, 0, &info, WEXITED), ECHILD);
    CHECK_FAILS(waitid(P_ALL, 0, &info, 0), EINVAL);
}

TEST(a_limit_is_read_back)
{
    struct rlimit limit;
    set_soft_limit(RLIMIT_NOFILE, 77);
    CHECK(prlimit(getpid(), RLIMIT_NOFILE, NULL, &limit) == 0 && limit.rlim_cur == 77);
    CHECK(syscall(SYS_getrlimit, RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 77);
    CHECK(getdtablesize() == 77);
}

TEST(limits_check_their_arguments)
{
    CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 10}), EINVAL);
    CHECK_FAILS(getrlimit(99, &(struct rlimit){0}), EINVAL);
}

TEST(a_user_cannot_raise_a_hard_limit)
{
    struct rlimit limit;
    drop_privileges();
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_max++;
    CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &limit), EPERM);
}

TEST_IN_THREAD(the_priority_is_read_back_and_clamped)
{
    errno = 0;
    int old = getpriority(PRIO_PROCESS, 0), lower = old < 19 ? old + 1 : 19;
    CHECK(errno == 0 && setpriority(PRIO_PROCESS, 0, lower) == 0 &&
          getpriority(PRIO_PROCESS, 0) == lower);
    CHECK_FAILS(getpriority(99, 0), EINVAL);
    CHECK(setpriority(PRIO_PROCESS, 0, 100) == 0 && getpriority(PRIO_PROCESS, 0) == 19);
}

TEST_IN_THREAD(the_affinity_is_read_back_and_obeyed)
{
    cpu_set_t wanted, found;
    unsigned cpu;
    CHECK(getcpu(&cpu, NULL) == 0);
    CPU_ZERO(&wanted);
    CHECK_FAILS(sched_setaffinity(0, sizeof wanted, &wanted), EINVAL);
    CPU_SET(cpu, &wanted);
    CHECK(sched_setaffinity(0, sizeof wanted, &wanted) == 0 &&
          sched_getaffinity(0, sizeof found, &found) == 0);
    CHECK(CPU_EQUAL(&wanted, &found) && sched_getcpu() == (int)cpu);
}

TEST_IN_THREAD(the_scheduling_policy_is_read_back)
{
    struct sched_param parameters = {0};
    CHECK(sched_getscheduler(0) >= 0);
    CHECK(sched_setscheduler(0, SCHED_BATCH, &parameters) == 0 &&
          sched_getscheduler(0) == SCHED_BATCH);
    CHECK(sched_getparam(0, &parameters) == 0 && parameters.sched_priority == 0);
    CHECK_FAILS(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){5}), EINVAL);
}

TEST(each_policy_has_a_range_of_priorities)
{
    CHECK(sched_get_priority_min(SCHED_FIFO) == 1 && sched_get_priority_max(SCHED_RR) == 99);
    CHECK(sched_get_priority_max(SCHED_OTHER) == 0 && sched_yield() == 0);
    CHECK_FAILS(sched_get_priority_max(99), EINVAL);
}

TEST(sched_getattr_fills_the_size_it_is_given)
{
    struct {
        uint32_t size, policy, middle[10], least_use, most_use;
    } attributes;
    memset(&attributes, 0xff, sizeof attributes);
    CHECK(syscall(SYS_sched_getattr, 0, &attributes, 48, 0) == 0);
    CHECK(attributes.size == 48 && attributes.least_use == UINT32_MAX);
    CHECK(syscall(SYS_sched_getattr, 0, &attributes, 56, 0) == 0 && attributes.size == 56);
    CHECK((int)attributes.policy == sched_getscheduler(0) && attributes.most_use <= 1024);
    CHECK_FAILS(syscall(SYS_sched_getattr, 0, &attributes, 8, 0), EINVAL);
}

TEST_IN_THREAD(the_name_is_cut_to_15_bytes)
{
    char name[16];
    CHECK(prctl(PR_GET_NAME, name) == 0 && name[0]);
    CHECK(prctl(PR_SET_NAME, "0123456789abcdefgh") == 0 && prctl(PR_GET_NAME, name) == 0);
    CHECK(!strcmp(name, "0123456789abcde"));
}

TEST_IN_THREAD(no_new_privs_cannot_be_undone)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
          prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1);
    CHECK_FAILS(prctl(PR_SET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L), EINVAL);
}

TEST_IN_THREAD(the_settings_of_a_thread_are_read_back)
{
    int number;
    CHECK(prctl(PR_SET_PDEATHSIG, (long)SIGURG) == 0 && prctl(PR_GET_PDEATHSIG, &number) == 0 &&
          number == SIGURG);
    CHECK(prctl(PR_SET_TIMERSLACK, 1234L) == 0 && prctl(PR_GET_TIMERSLACK) == 1234);
    CHECK(prctl(PR_SET_KEEPCAPS, 1L) == 0 && prctl(PR_GET_KEEPCAPS) == 1);
}

TEST(the_settings_of_a_process_are_read_back)
{
    int reaper;
    CHECK(prctl(PR_SET_DUMPABLE, 0L) == 0 && prctl(PR_GET_DUMPABLE) == 0);
    CHECK(prctl(PR_SET_DUMPABLE, 1L) == 0 && prctl(PR_GET_DUMPABLE) == 1);
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0 && prctl(PR_GET_CHILD_SUBREAPER, &reaper) == 0 &&
          reaper);
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 0L) == 0);
}

TEST(prctl_checks_its_arguments)
{
    CHECK_FAILS(prctl(PR_SET_DUMPABLE, 5L), EINVAL);
    CHECK_FAILS(prctl(PR_SET_PDEATHSIG, 99L), EINVAL);
}

TEST(the_personality_is_read_back)
{
    int old = personality(0xffffffff);
    CHECK(personality(old | SHORT_INODE) == old && personality(old) == (old | SHORT_INODE));
}

TEST(getrusage_describes_the_process)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss > 0);
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0 && getrusage(RUSAGE_CHILDREN, &usage) == 0);
    CHECK_FAILS(getrusage(99, &usage), EINVAL);
}

TEST(the_machine_describes_itself)
{
    struct utsname names;
    struct sysinfo machine;
    CHECK(uname(&names) == 0 && !strcmp(names.sysname, "Linux") &&
          !strcmp(names.machine, "x86_64"));
    CHECK(sysinfo(&machine) == 0 && machine.totalram > 0 && machine.freeram <= machine.totalram);
    CHECK(machine.mem_unit > 0 && machine.procs > 0 && sysconf(_SC_NPROCESSORS_ONLN) > 0);
}

TEST(getrandom_fills_its_buffer_afresh)
{
    char first[32], second[32];
    CHECK(getrandom(first, 32, 0) == 32 && getrandom(second, 32, GRND_NONBLOCK) == 32);
    CHECK(memcmp(first, second, 32));
    CHECK_FAILS(getrandom(first, 32, 0x100), EINVAL);
}
