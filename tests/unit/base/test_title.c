/* A title names the program and its script, and nothing else. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/memory.h"
#include "base/title.h"

static void expect_title(const char *line, const char *expected)
{
    char *copy = xstrdup(line), *rest = copy;
    const char *words[16] = {0};
    for (size_t i = 0; rest; i++)
        words[i] = strsep(&rest, " ");
    char *title = title_of_command(words);
    cr_expect_str_eq(title, expected, "'%s' gave '%s'", line, title);
    free(title);
    free(copy);
}

Test(title, a_program_has_only_its_name)
{
    expect_title("/usr/bin/mysql secret -psecret", "mysql");
    expect_title("env TOKEN=secret python3 app.py", "env");
    expect_title("python3-config secret", "python3-config");
    expect_title("./a\033b", "a\\x1bb");
}

Test(title, an_interpreter_has_its_script)
{
    expect_title("python3.11 /srv/app.py secret", "python3.11 app.py");
    expect_title("python3 -uB -X secret -Wsecret app.py secret", "python3 app.py");
    expect_title("python3 -um http.server secret", "python3 -m http.server");
    expect_title("bash -eo pipefail job.sh secret", "bash job.sh");
    expect_title("node --title=secret -r secret --no-opt app.js secret", "node app.js");
    expect_title("java -Dkey=secret -cp secret -jar lib/app.jar secret", "java app.jar");
    expect_title("perl -w -I secret job.pl secret", "perl job.pl");
    expect_title("ruby -r secret job.rb secret", "ruby job.rb");
    expect_title("php -d key=secret job.php secret", "php job.php");
}

Test(title, code_and_unknown_options_end_the_search)
{
    static const char *const lines[] = {
        "python3 -c secret secret",
        "python3 -uc secret",
        "python3 -csecret secret",
        "python3 - secret",
        "python3 -W",
        "python3  secret",
        "sh -ec secret secret",
        "bash -s secret",
        "bash --rcfile secret",
        "node -e secret",
        "node --title secret",
        "node --eval=a=b secret",
        "perl -ne secret secret",
        "ruby -e secret",
        "ruby --enable secret",
        "php -r secret",
        "php -- secret",
        "java @options secret",
        "java --module=a/b secret",
        "lua -e secret",
        "Rscript -e secret",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        char *program = xstrndup(lines[i], strcspn(lines[i], " "));
        expect_title(lines[i], program);
        free(program);
    }
}
