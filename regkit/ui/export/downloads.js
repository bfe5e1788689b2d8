// Assemble a file from its chunks, and save it once. Each chunk is a JSON header, a newline and the bytes.
export default function ({ data, setTriggerValue }) {
  const headerEnd = data.indexOf(10);
  const { id, name, index, count } = JSON.parse(new TextDecoder().decode(data.subarray(0, headerEnd)));
  const transfer = ((window.regkitTransfers ??= {})[id] ??= { chunks: new Map(), isSaved: false });
  if (transfer.isSaved) return;
  transfer.chunks.set(index, data.subarray(headerEnd + 1));
  if (transfer.chunks.size < count) return;

  const chunks = Array.from({ length: count }, (_, chunkIndex) => transfer.chunks.get(chunkIndex));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(chunks, { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  transfer.isSaved = true;
  transfer.chunks.clear();
  setTriggerValue("received", true);
}
