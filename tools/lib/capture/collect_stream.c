#include "capture/collect_stream.h"

struct byte_stream byte_stream_make(struct capture *capture, const char *name, const char *event,
                                    const struct source *source, bool exact)
{
    return (struct byte_stream){
        .capture = capture,
        .source = source,
        .about = {
            .name = name, .event = event, .source = source->name, .unit = "bytes", .exact = exact}};
}

struct stream *byte_stream_open(struct byte_stream *bytes)
{
    if (!bytes->stream) {
        bytes->stream = capture_add_stream(bytes->capture, bytes->about);
        capture_follow_source(bytes->capture, bytes->stream, bytes->source);
    }
    return bytes->stream;
}

void byte_stream_add(struct byte_stream *bytes, const struct sample *sample, bool truncated)
{
    byte_stream_open(bytes)->truncated += truncated;
    capture_add_sample(bytes->capture, bytes->stream, sample);
}

struct notes *byte_stream_notes(const struct byte_stream *bytes)
{
    return recorder_notes(capture_recorder(bytes->capture));
}
