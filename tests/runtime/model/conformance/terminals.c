/* Pseudo-terminals: their settings and the line discipline. */
#include "runtime/model/conformance/harness.h"
#include <termios.h>

static int master, slave;

static void new_terminal(void)
{
    master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0 && ptsname(master));
    slave = must_open(ptsname(master), O_RDWR | O_NOCTTY);
}

static struct termios settings_of(int fd)
{
    struct termios settings;
    CHECK(tcgetattr(fd, &settings) == 0);
    return settings;
}

static void new_raw_terminal(int least_bytes)
{
    new_terminal();
    struct termios settings = settings_of(slave);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = least_bytes;
    CHECK(tcsetattr(slave, TCSANOW, &settings) == 0);
}

/* A terminal passes bytes on in the background, so they may come in pieces. */
static bool receives(int fd, const char *text)
{
    for (char byte; *text; text++) {
        await_events(fd, POLLIN);
        if (read(fd, &byte, 1) != 1 || byte != *text)
            return false;
    }
    return true;
}

TEST(only_terminals_take_terminal_calls)
{
    struct winsize size;
    new_terminal();
    CHECK(isatty(master) && isatty(slave) && S_ISCHR(fstat_of(slave).st_mode));
    CHECK(!isatty(new_file("f", "")) && errno == ENOTTY);
    CHECK_FAILS(ioctl(new_pipe(0).reader, TIOCGWINSZ, &size), ENOTTY);
    CHECK_FAILS(offset_of(slave), ESPIPE);
}

TEST(the_slave_is_locked_at_first)
{
    int fd = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(ptsname(fd));
    CHECK_FAILS(open(ptsname(fd), O_RDWR | O_NOCTTY), EIO);
}

TEST(the_slave_knows_its_name)
{
    new_terminal();
    CHECK(ttyname(slave) && !strcmp(ttyname(slave), ptsname(master)));
}

TEST(the_master_can_open_its_slave)
{
    new_terminal();
    CHECK(fstat_of(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY)).st_rdev ==
          fstat_of(slave).st_rdev);
}

TEST(a_new_terminal_is_canonical_and_echoes)
{
    new_terminal();
    struct termios settings = settings_of(slave);
    CHECK(settings.c_lflag & ICANON && settings.c_lflag & ECHO && settings.c_oflag & ONLCR);
    CHECK(settings.c_cc[VEOF] == 4 && settings.c_cc[VINTR] == 3);
}

TEST(settings_are_read_back_at_both_ends)
{
    new_terminal();
    struct termios settings = settings_of(slave);
    settings.c_lflag &= ~ECHO;
    settings.c_cc[VERASE] = '#';
    CHECK(cfsetspeed(&settings, B9600) == 0 && tcsetattr(slave, TCSADRAIN, &settings) == 0);
    settings = settings_of(master);
    CHECK(!(settings.c_lflag & ECHO) && settings.c_cc[VERASE] == '#' &&
          cfgetospeed(&settings) == B9600);
}

TEST(termios2_has_the_same_settings)
{
    /* The kernel's header for it clashes with <termios.h>. */
    struct termios2 {
        tcflag_t input, output, control, local;
        cc_t line, characters[19];
        speed_t input_speed, output_speed;
    } settings;
    new_terminal();
    CHECK(ioctl(slave, TCGETS2, &settings) == 0 && settings.local & ECHO);
    settings.local &= ~ECHO;
    CHECK(ioctl(slave, TCSETS2, &settings) == 0 && !(settings_of(slave).c_lflag & ECHO));
    CHECK(ioctl(slave, TCGETS2, &settings) == 0 && !(settings.local & ECHO));
}

TEST(the_window_size_is_read_back)
{
    struct winsize size;
    new_terminal();
    CHECK(ioctl(slave, TIOCGWINSZ, &size) == 0 && size.ws_row == 0);
    CHECK(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = 40, .ws_col = 132}) == 0);
    CHECK(ioctl(slave, TIOCGWINSZ, &size) == 0 && size.ws_row == 40 && size.ws_col == 132);
}

TEST(output_gains_carriage_returns)
{
    new_terminal();
    put(slave, "a\nb");
    CHECK(receives(master, "a\r\nb"));
}

TEST(input_is_echoed_and_waits_for_a_whole_line)
{
    new_terminal();
    put(master, "ab");
    CHECK(receives(master, "ab") && !events_now(slave, POLLIN));
    put(master, "\r");
    CHECK(reads(slave, "ab\n") && receives(master, "\r\n"));
}

TEST(each_read_gives_one_line)
{
    new_terminal();
    put(master, "one\ntwo\n");
    CHECK(reads(slave, "one\n") && reads(slave, "two\n"));
}

TEST(erase_and_kill_edit_the_line)
{
    new_terminal();
    put(master, "gone\025ax\177b\n");
    CHECK(reads(slave, "ab\n"));
}

TEST(the_eof_character_ends_a_read)
{
    new_terminal();
    put(master, "ab\004\004");
    CHECK(reads(slave, "ab") && reads(slave, ""));
}

TEST(raw_mode_passes_bytes_unchanged)
{
    new_raw_terminal(1);
    put(master, "\003\r\177");
    CHECK(receives(slave, "\003\r\177"));
    put(slave, "\n");
    CHECK(receives(master, "\n"));
}

TEST(a_raw_read_with_no_minimum_returns_at_once)
{
    new_raw_terminal(0);
    CHECK(reads(slave, ""));
}

TEST(tcflush_discards_unread_input)
{
    new_terminal();
    put(master, "old\n");
    await_events(slave, POLLIN);
    CHECK(unread_bytes(slave) == 4 && tcflush(slave, TCIFLUSH) == 0);
    CHECK(fcntl(slave, F_SETFL, O_NONBLOCK) == 0);
    CHECK_FAILS(read_byte(slave), EAGAIN);
}

TEST(closing_the_slave_fails_reads_of_the_master)
{
    new_terminal();
    close(slave);
    CHECK(await_events(master, POLLIN) & POLLHUP);
    CHECK_FAILS(read_byte(master), EIO);
}

TEST(closing_the_master_hangs_up_the_slave)
{
    new_terminal();
    close(master);
    CHECK(await_events(slave, POLLIN) & POLLHUP && reads(slave, ""));
    CHECK_FAILS(write(slave, "x", 1), EIO);
}

TEST(a_terminal_that_is_not_ours_has_no_foreground_group)
{
    new_terminal();
    CHECK_FAILS(tcgetpgrp(slave), ENOTTY);
}

TEST(a_terminal_that_is_not_ours_sends_no_signal)
{
    new_terminal();
    catch_signal(SIGWINCH, 0);
    catch_signal(SIGINT, 0);
    CHECK(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = 7}) == 0);
    CHECK(write(master, "\3", 1) == 1 && receives(master, "^C"));
    CHECK(!caught(SIGWINCH) && !caught(SIGINT));
}
