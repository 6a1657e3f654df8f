/* libcurl, loaded when it is first needed. It brings thirty other libraries with it, and loading
 * those takes longer than the whole of a report on a file. */
#pragma once

#include <curl/curl.h>

/* Debian's build on GnuTLS has a name of its own. */
#ifdef HAVE_LIBCURL_GNUTLS
#define LIBCURL_NAME "libcurl-gnutls.so.4"
#else
#define LIBCURL_NAME "libcurl.so.4"
#endif

#include "base/error.h"

struct curl_functions {
    __typeof__(curl_easy_init) *easy_init;
    __typeof__(curl_easy_cleanup) *easy_cleanup;
    __typeof__(curl_easy_reset) *easy_reset;
    __typeof__(curl_easy_setopt) *easy_setopt;
    __typeof__(curl_easy_perform) *easy_perform;
    __typeof__(curl_easy_getinfo) *easy_getinfo;
    __typeof__(curl_easy_strerror) *easy_strerror;
    __typeof__(curl_slist_append) *slist_append;
    __typeof__(curl_slist_free_all) *slist_free_all;
};

/* Valid once libcurl_load has succeeded. */
extern struct curl_functions libcurl;

/* Any thread may call it, any number of times. */
int libcurl_load(struct error *error);
