/* Any bytes, salvaged. */
#include "inspect.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    strict_source state;
    svs_read_options options = {.salvage = true, .max_load_bytes = FUZZ_MAX_LOAD};
    svs_reader *reader;
    if (accepted(svs_reader_open(strict_source_of(&state, data, size), &options, &reader)))
        inspect(reader);
    else
        CHECK(!reader);
    svs_reader_dispose(reader);
    return 0;
}
