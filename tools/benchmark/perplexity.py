"""Measures what quantising costs SmolLM2-135M: its perplexity on a text, beside llama.cpp's.

The text is cut into chunks of 512 tokens, and the second half of each is scored, as llama-perplexity does. That program
must be on PATH. serving_race.py says what else to install.
"""

import argparse
import re
import subprocess
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import jute as jt
from serving_models import built
from serving_race import DEFAULT_STORE, SMOL, converted, downloaded

CHUNK = 512
RACES = "llm_bf16", "llm_int8", "llm_int4"


def by_jute(race: str, folder: Path, chunks: np.ndarray) -> float:
    model, _ = built(race, folder, CHUNK)
    losses = []
    for tokens in map(jt.array, chunks):
        states = model.states(tokens, jt.array(0))[CHUNK // 2 : -1]
        losses.append(jt.nn.cross_entropy_loss(model.lm_head(model.norm(states)), tokens[CHUNK // 2 + 1 :]).item())
    return float(np.exp(np.mean(losses)))


def by_llama_cpp(model: Path, text: Path, chunks: int) -> float:
    command = ["llama-perplexity", "--offline", "--no-escape", "-m", str(model), "-f", str(text)]
    command += ["-c", str(CHUNK), "--chunks", str(chunks)]
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True).stdout
    return float(re.findall(r"Final estimate: PPL = ([\d.]+)", log)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path, help="in UTF-8")
    parser.add_argument("--chunks", type=int, default=32, help="how many to score, from the start")
    parser.add_argument("--store", type=Path, default=DEFAULT_STORE, help="for converted models")
    options = parser.parse_args()

    folder = downloaded(SMOL, "config.json", "model.safetensors", "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = np.array(tokenizer.encode(options.text.read_bytes().decode()).ids[: options.chunks * CHUNK], np.int32)
    if options.chunks < 2 or len(tokens) < options.chunks * CHUNK:
        parser.error(f"--chunks must be at least 2, and {options.text} fills {len(tokens) // CHUNK}")
    print(f"{'':10}{'jute':>10}{'llama.cpp':>12}")
    for race in RACES:
        ours = by_jute(race, folder, tokens.reshape(-1, CHUNK))
        theirs = by_llama_cpp(converted(race, "llama.cpp", folder, options.store), options.text, options.chunks)
        print(f"{race:10}{ours:10.3f}{theirs:12.3f}", flush=True)


if __name__ == "__main__":
    main()
