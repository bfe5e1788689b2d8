"""Load an Arrow IPC file. This runs in a subprocess, whose start is mostly imports: keep pandas out."""

from collections.abc import Iterator

import pyarrow as pa

from regkit.io.sources import FileContent, check_unpacked_size
from regkit.limits import check_cell_count


def unpack_record_batches(content: FileContent, _options: None) -> pa.Buffer:
    """Return the validated batches as an uncompressed stream, which keeps pandas' extension types."""
    sink, row_count, byte_count = pa.BufferOutputStream(), 0, 0
    if content.data.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(content.data)
        stored_batches: Iterator[pa.RecordBatch] = map(reader.get_batch, range(reader.num_record_batches))
    else:
        stored_batches = reader = pa.ipc.open_stream(content.data)
    with pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in stored_batches:
            check_cell_count(row_count := row_count + len(batch), batch.num_columns)
            check_unpacked_size(byte_count := byte_count + batch.nbytes)
            batch.validate(full=True)
            writer.write_batch(batch)
    return sink.getvalue()
