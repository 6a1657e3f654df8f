/* A child gets its input, gives its output, and leaves nothing behind. */
#include <criterion/criterion.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/child.h"

static struct child child;
static struct error error;

static void run_script(const char *script, struct child_spec spec)
{
    spec.argv = (const char *[]){"sh", "-c", script, NULL};
    cr_assert_eq(child_run(&child, &spec, &error), 0, "%s", error.message);
}

Test(child, streams_longer_than_a_pipe_pass_whole)
{
    struct text input = {0};
    for (int i = 0; i < 100000; i++)
        text_printf(&input, "%d\n", i);
    setenv("GONE", "here", 1);
    run_script("cat; echo $GIVEN$GONE >&2; exit 3",
               (struct child_spec){.input = input.bytes,
                                   .variables = (const char *[]){"GIVEN=yes", "GONE", NULL}});
    cr_assert_str_eq(text_string(&child.output), input.bytes);
    cr_assert_str_eq(text_string(&child.errors), "yes\n");
    cr_assert_eq(WEXITSTATUS(child.wait_status), 3);
    cr_assert_not(child_succeeded(&child));
    child_free(&child);
    text_free(&input);
}

Test(child, a_missing_program_is_named)
{
    struct child_spec spec = {.argv = (const char *[]){"cst-no-such-program", NULL}};
    cr_assert_eq(child_run(&child, &spec, &error), -1);
    cr_assert_eq(error.kind, ERROR_COMMAND_NOT_FOUND);
    cr_assert_null(child_find_program(spec.argv[0]));
    child_free(&child);
}

Test(child, time_runs_out)
{
    run_script("sleep 100", (struct child_spec){.limit_ns = 50 * NS_PER_MS});
    cr_assert(child.timed_out);
    child_free(&child);
}

Test(child, a_daemon_does_not_outlive_it)
{
    run_script("setsid sleep 100 & echo $!", (struct child_spec){0});
    cr_assert(child_succeeded(&child));
    pid_t daemon = (pid_t)strtol(text_string(&child.output), NULL, 10);
    cr_assert(daemon > 0 && kill(daemon, 0) < 0);
    child_free(&child);
}

Test(child, the_death_of_cst_ends_it_and_removes_its_directory, .timeout = 60)
{
    char directory[] = "/tmp/cst-child-XXXXXX";
    cr_assert(mkdtemp(directory) && chdir(directory) == 0);
    pid_t cst = fork();
    if (cst == 0) {
        run_script("echo $$ >new; mv new pid; exec sleep 100",
                   (struct child_spec){.scratch = directory});
        _exit(0);
    }
    long program;
    while (!file_read_number("pid", &program))
        usleep(1000);
    kill(cst, SIGKILL);
    waitpid(cst, NULL, 0);
    while (access(directory, F_OK) == 0)
        usleep(1000);
    cr_assert_lt(kill((pid_t)program, 0), 0);
}
