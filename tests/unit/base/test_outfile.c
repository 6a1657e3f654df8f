/* A result file appears whole or not at all. Each test is a process with a directory of its own. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/io/outfile.h"

static char directory[] = "/tmp/cst-outfile-XXXXXX";
static struct outfile file;
static struct error error;

static void enter_directory(void)
{
    cr_assert(mkdtemp(directory) && chdir(directory) == 0);
}

/* Counts the files in the directory, hidden ones too, passing each to `visit` unless that is NULL.
 */
static size_t count_files(int (*visit)(const char *path))
{
    glob_t found = {0};
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/{*,.[!.]*}", directory);
    glob(pattern, GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; visit && i < count; i++)
        visit(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void remove_directory(void)
{
    count_files(remove);
    rmdir(directory);
}

TestSuite(outfile, .init = enter_directory, .fini = remove_directory);

static void begin(const char *name, enum outfile_mode mode, const char *content)
{
    cr_assert_eq(outfile_open(&file, name, mode, &error), 0, "%s", error.message);
    fputs(content, file.stream);
    outfile_flush(&file, &error);
}

static void write_whole(const char *name, const char *content)
{
    begin(name, OUTFILE_WHOLE, content);
    cr_assert_eq(outfile_commit(&file, &error), 0, "%s", error.message);
}

static bool holds(const char *path, const char *expected)
{
    char *content = file_read("%s", path);
    bool same = content && strcmp(content, expected) == 0;
    free(content);
    return same;
}

Test(outfile, appears_only_when_committed)
{
    begin("out", OUTFILE_WHOLE, "new");
    cr_expect_neq(access("out", F_OK), 0);
    cr_expect_eq(outfile_commit(&file, &error), 0);
    outfile_discard(&file);
    cr_expect(holds("out", "new") && count_files(NULL) == 1);
}

Test(outfile, an_existing_file_survives_a_discard_and_keeps_its_mode)
{
    struct stat status;
    write_whole("out", "old");
    chmod("out", 0600);
    begin("out", OUTFILE_WHOLE, "new");
    outfile_discard(&file);
    cr_expect(holds("out", "old") && count_files(NULL) == 1);
    write_whole("out", "new");
    cr_expect(holds("out", "new") && stat("out", &status) == 0 && (status.st_mode & 0777) == 0600);
}

Test(outfile, streams_to_partial)
{
    write_whole("out", "old");
    begin("out", OUTFILE_STREAMED, "new");
    cr_expect(holds("out", "old") && holds("out.partial", "new"));
    cr_expect_eq(outfile_commit(&file, &error), 0);
    cr_expect(holds("out", "new") && holds("out.old", "old") && count_files(NULL) == 2);
}

Test(outfile, one_earlier_version_is_kept)
{
    write_whole("out", "first");
    write_whole("out", "second");
    write_whole("out", "");
    write_whole("out", "third");
    cr_expect(holds("out", "third") && holds("out.old", "second") && count_files(NULL) == 2);
}

Test(outfile, a_poor_run_deletes_no_backup)
{
    write_whole("out", "first");
    write_whole("out", "second");
    outfile_keep_backups();
    write_whole("out", "poor");
    cr_expect(holds("out", "poor") && holds("out.old", "first") && holds("out.2.old", "second"));
}

Test(outfile, a_backup_that_is_an_input_stays)
{
    write_whole("out", "first");
    write_whole("out", "second");
    outfile_spare("out.old");
    write_whole("out", "third");
    cr_expect(holds("out.old", "first") && holds("out.2.old", "second"));
}

Test(outfile, the_longest_name_has_a_backup_too)
{
    char name[NAME_MAX + 1] = "";
    memset(name, 'x', NAME_MAX);
    write_whole(name, "first");
    write_whole(name, "second");
    cr_expect(holds(name, "second") && count_files(NULL) == 2);
}

Test(outfile, overlapping_runs_lose_nothing)
{
    struct outfile slow;
    write_whole("out", "earlier");
    cr_assert_eq(outfile_open(&slow, "out", OUTFILE_WHOLE, &error), 0);
    fputs("slow", slow.stream);
    write_whole("out", "quick");
    cr_assert_eq(outfile_commit(&slow, &error), 0);
    cr_expect(holds("out", "slow") && holds("out.old", "earlier") && holds("out.2.old", "quick"));
}

Test(outfile, a_second_stream_is_refused)
{
    struct outfile second;
    begin("out", OUTFILE_STREAMED, "");
    cr_expect(outfile_open(&second, "./out", OUTFILE_PRIVATE, &error) == -1 && error.code == EBUSY);
    fputs("first", file.stream);
    cr_expect(outfile_commit(&file, &error) == 0 && holds("out", "first"));
}

Test(outfile, what_crashes_left_is_kept_with_its_journal)
{
    write_whole("out.partial", "crash 1");
    write_whole("out.partial-journal", "journal");
    begin("out", OUTFILE_STREAMED, "");
    outfile_discard(&file);
    cr_expect(holds("out.partial", "crash 1") && holds("out.partial-journal", "journal"));
    begin("out", OUTFILE_STREAMED, "crash 2");
    outfile_discard(&file);
    begin("out", OUTFILE_STREAMED, "whole");
    cr_assert_eq(outfile_commit(&file, &error), 0);
    cr_expect(holds("out.partial.old", "crash 1") && holds("out.partial.old-journal", "journal"));
    cr_expect(holds("out.partial.2.old", "crash 2") && count_files(NULL) == 4);
}

Test(outfile, a_discarded_stream_stays_unless_it_is_empty)
{
    begin("empty", OUTFILE_STREAMED, "");
    outfile_discard(&file);
    begin("out", OUTFILE_STREAMED, "half");
    outfile_discard(&file);
    cr_expect(holds("out.partial", "half") && count_files(NULL) == 1);
}

Test(outfile, a_full_disk_is_named)
{
    begin("/dev/full", OUTFILE_WHOLE, "lost");
    cr_expect_eq(outfile_commit(&file, &error), -1);
    cr_expect_eq(error.code, ENOSPC);
    cr_expect_str_eq(error.message, "cannot write /dev/full: No space left on device");
}

Test(outfile, a_write_that_fails_halfway_replaces_nothing)
{
    struct rlimit usual;
    write_whole("out", "old");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    begin("out", OUTFILE_WHOLE, "");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    fputs("more than four bytes", file.stream);
    int result = outfile_commit(&file, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_expect(result == -1 && error.code == EFBIG);
    cr_expect(holds("out", "old") && count_files(NULL) == 1);
}

Test(outfile, a_bad_path_fails_at_open)
{
    const char *paths[] = {"", ".", "absent/out", "absent/", "/dev/null/out", "/dev/fd/x"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        cr_expect_eq(outfile_open(&file, paths[i], OUTFILE_WHOLE, &error), -1, "%s", paths[i]);
        cr_expect_eq(outfile_open(&file, paths[i], OUTFILE_STREAMED, &error), -1, "%s", paths[i]);
    }
    cr_expect_eq(count_files(NULL), 0);
}

Test(outfile, writes_through_a_symbolic_link)
{
    write_whole("target", "old");
    cr_assert_eq(symlink("target", "link"), 0);
    write_whole("link", "new");
    cr_expect(holds("target", "new"));
}

Test(outfile, never_follows_a_link_named_partial)
{
    write_whole("other", "kept");
    cr_assert_eq(symlink("other", "out.partial"), 0);
    begin("out", OUTFILE_STREAMED, "new");
    cr_expect_eq(outfile_commit(&file, &error), 0);
    cr_expect(holds("other", "kept") && holds("out", "new"));
}

Test(outfile, refuses_another_users_link)
{
    write_whole("other", "kept");
    cr_assert_eq(symlink("other", "link"), 0);
    if (geteuid() != 0 || lchown("link", 65534, 65534) < 0)
        cr_skip_test("only root can make another user's link");
    cr_expect(outfile_open(&file, "link", OUTFILE_WHOLE, &error) == -1 && error.code == EPERM);
}

Test(outfile, writes_straight_into_a_fifo)
{
    char received[8] = "";
    cr_assert_eq(mkfifo("fifo", 0600), 0);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    begin("fifo", OUTFILE_STREAMED, "live");
    cr_expect(read(reader, received, sizeof received) == 4 && strcmp(received, "live") == 0);
    cr_expect(outfile_commit(&file, &error) == 0 && count_files(NULL) == 1);
    close(reader);
}

Test(outfile, a_named_descriptor_is_appended_to)
{
    char name[32];
    write_whole("log", "old ");
    int fd = open("log", O_WRONLY | O_APPEND);
    snprintf(name, sizeof name, "/dev/fd/%d", fd);
    write_whole(name, "new");
    cr_expect(holds("log", "old new"));
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    write_whole(name, "er");
    cr_expect(holds("log", "old newer"));
    close(fd);
}

Test(outfile, a_link_to_a_missing_file_makes_that_file)
{
    cr_assert(symlink("target", "middle") == 0 && symlink("middle", "link") == 0);
    write_whole("./link", "new");
    cr_expect(holds("target", "new"));
}

Test(outfile, never_takes_the_place_of_a_closed_standard_stream)
{
    close(STDIN_FILENO);
    cr_assert_eq(outfile_open(&file, "out", OUTFILE_WHOLE, &error), 0);
    cr_expect_gt(file.fd, STDERR_FILENO);
    outfile_discard(&file);
}
