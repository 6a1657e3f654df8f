/* When cst attaches to a process it has the terminal to itself, and redraws the cursor's row.
 * A command that cst started writes there too, at any moment and in half lines. So then the bottom
 * row is taken out of the terminal's scrolling region, where the command's text never goes. */
#include "cli/progress.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "profile/profile.h"

#define QUIET_NS (2 * NS_PER_S)
#define REDRAW_NS (500 * NS_PER_MS)

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ERASE_ROW "\r\033[K"
#define SCROLL_ALL_ROWS "\033[r"
/* Down, which scrolls if need be, and up in the same column. */
#define LEAVE_LAST_ROW "\033D\033M"

static struct {
    struct recorder *recorder;
    progress_describer *describe;
    void *context;
    bool shares_terminal;
    unsigned shown_rows; /* the terminal's height when the line was drawn; 0 if it is not shown */
    char erasure[48];    /* what takes it away */
    volatile sig_atomic_t was_suspended; /* since it was drawn */
    struct sigaction on_suspend_before;
} progress;

static bool in_foreground(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

/* An editor or a pager turns off line editing, and wants every row. */
static bool taken_by_command(void)
{
    struct termios modes;
    return progress.shares_terminal && tcgetattr(STDERR_FILENO, &modes) == 0 &&
           !(modes.c_lflag & ICANON);
}

/* After Ctrl-S a write would block, and the rings would overflow meanwhile. */
static bool accepts_output(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

/* A terminal takes one write whole, so the command's output cannot land inside it. */
static void send_text(const char *bytes)
{
    UNUSED ssize_t written = write(STDERR_FILENO, bytes, strlen(bytes));
}

static void add_seconds(struct text *text, uint64_t seconds)
{
    if (seconds >= 60)
        text_printf(text, "%s min ", with_commas(seconds / 60).text);
    text_printf(text, "%u s", (unsigned)(seconds % 60));
}

static void add_line(struct text *text, uint64_t elapsed_ns, unsigned columns)
{
    size_t start = text->length;
    uint64_t limit_ns = recorder_target(progress.recorder)->spec->duration_ns;
    text_add(text, "cst: ");
    add_seconds(text, elapsed_ns / NS_PER_S);
    if (limit_ns > elapsed_ns) {
        text_add(text, ", ");
        add_seconds(text, (limit_ns - elapsed_ns + NS_PER_S - 1) / NS_PER_S);
        text_add(text, " left");
    }
    if (progress.describe) {
        text_add(text, ", ");
        progress.describe(text, progress.context);
    }
    text_add(text, recorder_is_interrupted(progress.recorder)
                       ? ". Waiting for the command to end; Ctrl-C again leaves it."
                       : ". Ctrl-C ends it.");
    size_t end = start + columns - 1; /* a line that wraps could not be erased */
    while (end < text->length && (text->bytes[end] & 0xc0) == 0x80)
        end--;
    text_truncate(text, end);
}

/* Ctrl-Z hands the terminal to the shell, which needs every row. */
static void on_suspend(int number)
{
    int saved_errno = errno;
    progress.was_suspended = true;
    send_text(progress.erasure);
    raise(number); /* this time with the default action */
    errno = saved_errno;
}

static void prepare_erasure(unsigned rows)
{
    if (progress.shares_terminal)
        snprintf(progress.erasure, sizeof progress.erasure,
                 SAVE_CURSOR SCROLL_ALL_ROWS "\033[%uH" ERASE_ROW RESTORE_CURSOR, rows);
    else
        strcpy(progress.erasure, ERASE_ROW);
}

static void draw(uint64_t elapsed_ns)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row < 3 || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    if (size.ws_row != progress.shown_rows || progress.was_suspended)
        progress_end();
    if (!progress.shown_rows) {
        prepare_erasure(size.ws_row);
        sigaction(SIGTSTP,
                  &(struct sigaction){.sa_handler = on_suspend,
                                      .sa_flags = SA_RESETHAND | SA_NODEFER | SA_RESTART},
                  &progress.on_suspend_before);
        if (progress.on_suspend_before.sa_handler == SIG_IGN)
            signal(SIGTSTP, SIG_IGN);
    }
    struct text text = {0};
    if (progress.shares_terminal)
        text_printf(&text, "%s" SAVE_CURSOR "\033[1;%ur\033[%uH",
                    progress.shown_rows ? "" : LEAVE_LAST_ROW, size.ws_row - 1, size.ws_row);
    text_add(&text, ERASE_ROW);
    add_line(&text, elapsed_ns, size.ws_col);
    text_add(&text, progress.shares_terminal ? RESTORE_CURSOR : "");
    send_text(text.bytes);
    text_free(&text);
    progress.shown_rows = size.ws_row;
}

static void tick(uint64_t now_ns, UNUSED void *context)
{
    uint64_t elapsed_ns = now_ns - recorder_result(progress.recorder)->start_ns;
    if (elapsed_ns < QUIET_NS || !accepts_output())
        return;
    if (in_foreground() && !taken_by_command())
        draw(elapsed_ns);
    else
        progress_end();
}

void progress_attach(struct recorder *recorder, progress_describer *describe, void *context)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    progress.recorder = recorder;
    progress.describe = describe;
    progress.context = context;
    progress.shares_terminal = recorder_target(recorder)->spec->argv != NULL;
    recorder_add_timer(recorder, REDRAW_NS, tick, NULL);
}

void progress_end(void)
{
    if (!progress.shown_rows)
        return;
    sigaction(SIGTSTP, &progress.on_suspend_before, NULL);
    /* In the background, the cursor's row is the shell's by now. */
    if (!progress.was_suspended && (progress.shares_terminal || in_foreground()))
        send_text(progress.erasure);
    progress.was_suspended = false;
    progress.shown_rows = 0;
}

void progress_describe_samples(struct text *text, void *context)
{
    uint64_t samples = ((const struct profile *)context)->total.samples;
    text_printf(text, "%s sample%s", with_commas(samples).text, plural(samples));
}
