/* A profile as one HTML page that needs no network, and the pieces for building other pages.
 *
 *     page_begin(title, stream);
 *     ... elements of your own ...
 *     page_write_data(profile, "before", stream);       as often as there are profiles
 *     page_end("new cst.Viewer(document.body, cst.profileIn('before'));", stream);
 *
 * Each component's file in assets/ opens with its API. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* The whole page. It has a time strip if the profile keeps time. */
void page_write(const struct profile *profile, FILE *stream);

/* Up to <body>: the title, the style, and a policy that lets the page load nothing. */
void page_begin(const char *title, FILE *stream);
/* An element with that id, which holds page_write_json's document. */
void page_write_data(const struct profile *profile, const char *id, FILE *stream);
/* The components, then `script`, which is trusted, and the closing tags. */
void page_end(const char *script, FILE *stream);

/* For a server, which sends them apart. assets/model.js describes the JSON. */
void page_write_json(const struct profile *profile, FILE *stream);
void page_write_style(FILE *stream);
void page_write_script(FILE *stream);
