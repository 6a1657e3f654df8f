/* What the verdicts mean for each tool and lab, and which libraries and programs are at hand. */
#pragma once

#include "doctor/checks.h"

enum form {
    FORM_FULL,
    FORM_FALLBACK,
    FORM_NONE,
};

/* A tool or a lab. Tables of them end with an empty row. */
struct use {
    const char *name;
    unsigned full_needs, fallback_needs; /* a bit for each check_id */
    const char *fallback;                /* what its fallback form is */
};

extern const struct use tool_uses[], lab_uses[];

enum form use_form(const struct use *use, const struct verdict verdicts[CHECK_COUNT]);

struct optional_library {
    const char *name, *gives;
    bool built;
    const char *loaded_from; /* if it is loaded on demand, else NULL */
};

extern const struct optional_library optional_libraries[];

/* NULL if it can be used, or why not. */
const char *optional_library_fault(const struct optional_library *library);

struct optional_program {
    const char *name, *gives;
    const char *package; /* Debian's */
};

extern const struct optional_program optional_programs[];

/* Looks for it as the tools do. It is not run. */
bool optional_program_is_installed(const struct optional_program *program);
