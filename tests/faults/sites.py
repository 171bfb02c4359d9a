"""Where in the source the sentry makes the calls that can be failed."""
import re
import subprocess
from pathlib import Path

NOT_FAILED = {"free", "munmap", "syscall_dispatch"}


def output_of(*command, text=None):
    return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout


def calls_without_wrapper(plain, wrapped):
    lines = (Path(__file__).parent / "infallible").read_text().splitlines()
    infallible = "|".join(word for line in lines if line[:1] != "#" for word in line.split())
    imports = re.findall(r" [Uw] (\w+)", output_of("nm", "--undefined-only", plain))
    wrappers = re.findall(r" __wrap_(\w+)", output_of("nm", wrapped))
    return sorted(name for name in set(imports) - set(wrappers)
                  if not re.fullmatch(infallible, name))


def describe(program, return_addresses):
    """Maps each to a list of "function file:line", from the innermost that was inlined there."""
    query = "\n".join(f"{address - 1:x}" for address in return_addresses)
    places = {}
    for line in output_of("addr2line", "-afipe", program, text=query).splitlines():
        if address := re.match(r"0x(\w+): ", line):
            chain = places[int(address[1], 16) + 1] = []
        if place := re.search(r"(\w+) at \S*?((?:\w+/)*\w+\.[ch]:\d+)", line):
            source = place[2].removeprefix(str(Path.cwd())[1:] + "/")
            if not source.startswith("base/alloc.h"):
                chain.append(f"{place[1]} {source}")
    return places


def all_sites(program):
    """Maps each return address of a wrapped call to "callee in function file:line"."""
    code = output_of("objdump", "--disassemble", "--no-show-raw-insn", program)
    calls = {int(after, 16): callee
             for callee, after in re.findall(r"call +\w+ <__wrap_(\w+)>\n(?= +(\w+):)", code)
             if callee not in NOT_FAILED}
    return {address: f"{calls[address]} in {chain[0]}"
            for address, chain in describe(program, calls).items()
            if chain and "tests/" not in chain[0]}
