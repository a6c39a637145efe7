// The npm package's main module: the face on the device. "emoanim/client" is the server's client.

export { Animator } from "./animator.js";
export { LocalHuman } from "./local.js";
