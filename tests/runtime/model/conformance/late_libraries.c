/* Functions for which libc loads a library or reads a file only at the first call. */
#include "runtime/model/conformance/harness.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <grp.h>
#include <iconv.h>
#include <pwd.h>

static bool cleaned_up;

static void clean_up(void *unused)
{
    (void)unused;
    cleaned_up = true;
}

static void *exit_early(void *result)
{
    pthread_cleanup_push(clean_up, NULL);
    pthread_exit(result);
    pthread_cleanup_pop(0);
    return NULL;
}

static void *wait_for_ever(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
    return unused;
}

static bool converts(const char *charset, char *text, const char *expected, size_t size)
{
    char buffer[16], *out = buffer;
    size_t left = strlen(text), room = sizeof buffer;
    iconv_t converter = iconv_open(charset, "UTF-8");
    CHECK(converter != (iconv_t)-1 && iconv(converter, &text, &left, &out, &room) == 0);
    iconv_close(converter);
    return sizeof buffer - room == size && !memcmp(buffer, expected, size);
}

TEST(pthread_exit_unwinds_and_gives_its_result)
{
    pthread_t thread;
    void *result;
    cleaned_up = false;
    CHECK(pthread_create(&thread, NULL, exit_early, &cleaned_up) == 0 &&
          pthread_join(thread, &result) == 0);
    CHECK(result == &cleaned_up && cleaned_up);
}

TEST(pthread_cancel_unwinds_a_waiting_thread)
{
    pthread_t thread;
    void *result;
    cleaned_up = false;
    CHECK(pthread_create(&thread, NULL, wait_for_ever, NULL) == 0);
    sleep_ms(2);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && cleaned_up);
}

TEST(backtrace_finds_the_callers)
{
    void *frames[16];
    CHECK(backtrace(frames, COUNT(frames)) >= 3);
}

TEST(iconv_converts_to_utf16)
{
    CHECK(converts("UTF-16LE", "a\xc3\xa9", "a\0\xe9\0", 4));
}

TEST(iconv_converts_to_latin1)
{
    CHECK(converts("ISO-8859-1", "a\xc3\xa9", "a\xe9", 2));
}

TEST(the_user_database_has_root)
{
    struct passwd *user = getpwuid(0);
    CHECK(user && !strcmp(user->pw_name, "root"));
    CHECK((user = getpwnam("root")) && user->pw_uid == 0);
}

TEST(the_group_database_has_root)
{
    struct group *group = getgrgid(0);
    CHECK(group && !strcmp(group->gr_name, "root"));
}

TEST(dlopen_loads_the_math_library)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library);
    double (*square_root)(double) = dlsym(library, "sqrt");
    CHECK(square_root && square_root(9) == 3 && dlclose(library) == 0);
}
