#include "recorder/target/ending.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process/proc.h"
#include "base/short_list.h"
#include "recorder/procfs/procfs.h"
#include "recorder/target/command.h"
#include "recorder/target/process_state.h"

/* After -d's SIGTERM. A command that needs longer is left to run. */
#define TERMINATE_WAIT_NS (10 * NS_PER_S)

static bool command_runs(const struct target *target)
{
    return target_is_released(target) && !target->child_ended;
}

static bool ignores(pid_t pid, int number)
{
    return proc_signals_of(pid).ignored & signal_bit(number);
}

void ending_take_signals(struct ending *ending, const struct target *target)
{
    for (int number; (number = process_state_next_signal());) {
        uint64_t now_ns = clock_now_ns();
        /* timeout(1) sends its signal to cst, and at once to the whole group as well. */
        if (number == ending->signal && now_ns < ending->signal_ns + SIGNAL_SPREAD_MS * NS_PER_MS)
            continue;
        if (command_runs(target))
            signal_relay_pass(&target->relay, target->child, number);
        ending->repeated = ending->signal != 0;
        ending->signal = number;
        ending->signal_ns = now_ns;
    }
}

/* A script's background jobs are born ignoring SIGINT, so that one would never end the command. */
bool ending_is_urgent(const struct ending *ending, const struct target *target)
{
    struct sigaction inherited;
    sigaction(ending->signal, NULL, &inherited);
    return ending->repeated || !command_runs(target) ||
           (inherited.sa_handler == SIG_IGN && ignores(target->child, ending->signal));
}

int ending_exit_status(const struct ending *ending, const struct target *target)
{
    if (!target->child) /* a signal is the usual way to stop watching a process */
        return 0;
    if (!target->child_ended)
        return ending->signal ? 128 + ending->signal : 0;
    int status = target->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void note_command(const struct ending *ending, const struct target *target,
                         struct notes *notes)
{
    if (!ending->time_up)
        notes_add(notes, "The command was still running, as process %d, when measuring ended.",
                  target->child);
    else if (ignores(target->child, SIGTERM))
        notes_add(notes,
                  "Time was up (-d). The command ignores SIGTERM, and runs on as process %d.",
                  target->child);
    else
        notes_add(notes, "Time was up (-d), so cst cut the command short with SIGTERM.");
}

static void note_adopted(const struct target *target, struct notes *notes)
{
    struct pid_list adopted = {0};
    struct short_list names = {.shown_max = 3};
    target_adopted(target, &adopted);
    vector_each (pid, &adopted.ids) {
        struct task_stat stat;
        if (!procfs_has_ended(*pid) && procfs_stat(*pid, 0, &stat))
            short_list_add(&names, "%s (%d)", stat.name, *pid);
    }
    char *list = short_list_end(&names);
    if (list)
        notes_add(notes, "Not seen: the rest of what the command left running: %s.%s", list,
                  target->spec->duration_ns ? "" : " With -d, cst follows it for that time.");
    free(list);
    vector_free(&adopted.ids);
}

void ending_add_notes(const struct ending *ending, const struct target *target, struct notes *notes)
{
    if (command_runs(target))
        note_command(ending, target, notes);
    note_adopted(target, notes);
}

/* Returns until when to wait. When the first process of a container exits, the kernel kills all
 * the others, so cst in that place does not give up. */
static uint64_t terminate(const struct target *target)
{
    bool ignored = ignores(target->child, SIGTERM);
    if (!ignored)
        kill(target->child, SIGTERM);
    return getpid() == 1 ? UINT64_MAX : ignored ? 0 : clock_now_ns() + TERMINATE_WAIT_NS;
}

void ending_wait_for_command(struct ending *ending, struct target *target)
{
    if (!command_runs(target))
        return;
    command_reap(target);
    ending_take_signals(ending, target);
    bool cuts_short = ending->time_up && !ending->signal && command_runs(target);
    uint64_t until_ns = cuts_short ? terminate(target) : UINT64_MAX;
    while (command_runs(target) && clock_now_ns() < until_ns &&
           !(ending->signal && (cuts_short || ending_is_urgent(ending, target)))) {
        poll(&(struct pollfd){.fd = process_state_take(), .events = POLLIN}, 1, 10);
        command_reap(target);
        ending_take_signals(ending, target);
    }
}
