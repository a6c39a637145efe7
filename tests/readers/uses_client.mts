// Compiled, and never run, to check the browser client's types.
import { caption, DigitalHuman, type Word } from "../../emoanim/web/client.js";

const human = new DigitalHuman({ token: async () => "a token", idle: "thinking" });
const words: Word[] = [];
human.addEventListener("word", ({ detail }) => words.push(detail));
human.addEventListener("frame", ({ detail }) => detail.weights.jawOpen + detail.head[2]);
const { heard } = await human.say(new TextDecoderStream().readable);
heard.startsWith(caption(words));
// @ts-expect-error
human.idle("dancing");
