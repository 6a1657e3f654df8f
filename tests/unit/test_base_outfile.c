/* A result file appears whole or not at all. Each test is a process with a folder of its own. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/outfile.h"

static char folder[] = "/tmp/cst-outfile-XXXXXX";
static struct outfile file;
static struct error error;

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

/* Counts the files in the folder, hidden ones too, passing each to `visit` unless that is NULL. */
static size_t count_files(int (*visit)(const char *path))
{
    glob_t found = {0};
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/{*,.[!.]*}", folder);
    glob(pattern, GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; visit && i < count; i++)
        visit(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void remove_folder(void)
{
    count_files(remove);
    rmdir(folder);
}

TestSuite(outfile, .init = enter_folder, .fini = remove_folder);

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
    cr_expect(holds("out", "new") && count_files(NULL) == 1);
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
