/* Makes the listing of one function of an open file. */
#pragma once

#include "annotate/listing/function.h"

/* `listing` is to be freed even if this fails. */
int listing_code_read(struct listing *listing, struct listing_file *file, uint64_t entry,
                      struct notes *notes, struct error *error);
