/* The release. The Makefile reads it from here to name the tarball and the package. */
#pragma once

#define CST_VERSION "0.2.0"
