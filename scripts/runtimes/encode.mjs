// As encode.py, for npm's package.
import { Tokenizer } from "@huggingface/tokenizers";
import { readFileSync } from "fs";
import { createInterface } from "readline";

for await (const line of createInterface({ input: process.stdin })) {
  const [folder, texts] = JSON.parse(line);
  const read = (name) => JSON.parse(readFileSync(`${folder}/${name}`, "utf8"));
  let ids = null;
  try {
    const tokenizer = new Tokenizer(read("tokenizer.json"), read("tokenizer_config.json"));
    ids = texts.map((text) => tokenizer.encode(text).ids);
  } catch (error) {
    console.error(String(error).slice(0, 200));
  }
  console.log(JSON.stringify(ids));
}
