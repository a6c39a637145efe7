// Reads an ONNX file's metadata, which onnxruntime-web has no call for.

const METADATA_PROPS = 14; // Its number among the fields of ONNX's ModelProto.
const [VARINT, BYTES] = [0, 2]; // The only wire types of protobuf that a ModelProto uses.

/** Returns each value parsed as JSON, or nothing if the file isn't one of emoanim's. */
export function readMetadata(bytes) {
  const facts = {};
  try {
    for (const [number, entry] of fields(bytes)) {
      if (number !== METADATA_PROPS) continue;
      const [key, value] = [...fields(entry)].map(([, text]) => new TextDecoder().decode(text));
      facts[key] = JSON.parse(value);
    }
  } catch {
    return {};
  }
  return facts;
}

/** Yields the number and the contents of each field of a protobuf message that holds bytes. */
function* fields(message) {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (message[at] & 127) * scale;
      if (!(message[at++] & 128)) return value;
    }
  };
  while (at < message.length) {
    const [tag, value] = [varint(), varint()];
    if (tag % 8 === BYTES) yield [Math.floor(tag / 8), message.subarray(at, (at += value))];
    else if (tag % 8 !== VARINT) throw new Error("not a ModelProto");
  }
}
