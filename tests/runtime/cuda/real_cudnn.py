"""Describes to the real cuDNN what jute has described to its stand-in. cuDNN needs no GPU to check a descriptor, or to
name its engines for a card that it is told about.

Run as a script with cuDNN's folder and the stand-in's trace, it prints the kind of each operation that has an engine
for an H100.
"""

import ctypes
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Kinds of descriptor, attributes and their types, from cudnn_graph.h.
ENGINE, CONFIGURATION, SEARCH, PLAN, DEVICE = 2, 3, 4, 5, 38
SEARCH_HEURISTIC, SEARCH_GRAPH, SEARCH_RESULTS, SEARCH_DEVICE = 200, 201, 202, 204
GRAPH_HANDLE, GRAPH_OPERATIONS, DEVICE_JSON = 800, 801, 2702
HEURISTIC_TYPE, DESCRIPTOR_TYPE, CHAR_TYPE = 8, 15, 24
QUICK_HEURISTIC, FALLBACK_HEURISTIC = 3, 2

H100 = {
    "deviceName": "NVIDIA H100 80GB HBM3",
    "deviceVer": 900,
    "driverVer": 13000,
    "cudaDeviceId": 0,
    "pciDeviceId": 0,
    "isTccDriver": 0,
    "supportCoopLaunch": 1,
    "multiProcessorCount": 132,
    "warpSize": 32,
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "maxBlockSize": [1024, 1024, 64],
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxCtasPerSM": 32,
    "regsPerBlock": 65536,
    "maxRegistersPerSM": 65536,
    "maxSharedMemoryPerBlock": 48 << 10,
    "maxSharedMemoryPerBlockOptin": 227 << 10,
    "reservedSharedMemoryPerBlock": 1 << 10,
    "oversizedSharedMemoryPerBlock": 0,
    "totalGlobalMem": 80 << 30,
    "l2CacheSize": 50 << 20,
    "smClockRateKHz": 1_980_000,
    "memClockRateKHz": 2_619_000,
    "memoryBusWidth": 5120,
}


def load(folder):
    """cuDNN's engines do not load without a driver. They get one whose functions all fail."""
    imports = subprocess.check_output(["nm", "-D", "--undefined-only", *folder.glob("*engines*")], text=True)
    looked_up = re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", (folder / "libcudnn_graph.so.9").read_bytes())
    names = {*re.findall(r"\bcu[A-Z]\w+", imports), *map(bytes.decode, looked_up)}
    compiler = shutil.which("c++") or shutil.which("clang++-19")
    command = [compiler, "-shared", "-Wl,-soname,libcuda.so.1", "-x", "c", "-", "-o", "./empty-driver.so"]
    subprocess.run(command, input="".join(f"int {name}() {{ return 1; }}" for name in names), text=True, check=True)
    ctypes.CDLL(command[-1])
    return ctypes.CDLL(str(folder / "libcudnn.so.9"))


class Descriptor:
    def __init__(self, cudnn, kind):
        self.cudnn, self.kind, self.pointer, self.parts = cudnn, kind, ctypes.c_void_p(), {}
        assert cudnn.cudnnBackendCreateDescriptor(kind, ctypes.byref(self.pointer)) == 0

    def set(self, name, kind, values):
        if kind == DESCRIPTOR_TYPE:
            self.parts[name], values = values[0], [part.pointer.value for part in values]
        array = values if kind == CHAR_TYPE else (ctypes.c_int64 * len(values))(*values)
        assert self.cudnn.cudnnBackendSetAttribute(self.pointer, name, kind, ctypes.c_int64(len(values)), array) == 0

    def finalize(self):
        assert self.cudnn.cudnnBackendFinalize(self.pointer) == 0, self.kind


def has_engine(cudnn, graph, heuristic, device):
    search, found, count = Descriptor(cudnn, SEARCH), Descriptor(cudnn, CONFIGURATION), ctypes.c_int64()
    search.set(SEARCH_GRAPH, DESCRIPTOR_TYPE, [graph])
    search.set(SEARCH_HEURISTIC, HEURISTIC_TYPE, [heuristic])
    search.set(SEARCH_DEVICE, DESCRIPTOR_TYPE, [device])
    search.finalize()
    results = SEARCH_RESULTS, DESCRIPTOR_TYPE, ctypes.c_int64(1), ctypes.byref(count), ctypes.byref(found.pointer)
    assert cudnn.cudnnBackendGetAttribute(search.pointer, *results) == 0
    return count.value > 0


def replay(cudnn, trace):
    device, real = Descriptor(cudnn, DEVICE), {}
    device.set(DEVICE_JSON, CHAR_TYPE, json.dumps(H100).encode())
    device.finalize()
    for call, *words in map(str.split, trace):
        if call not in ("create", "set", "finalize"):
            continue
        number, *rest = map(int, words)
        if call == "create":
            real[number] = None if rest[0] in (ENGINE, CONFIGURATION, PLAN) else Descriptor(cudnn, rest[0])
        elif (descriptor := real[number]) is None:
            continue
        elif call == "set":
            name, kind, *values = rest
            if name != GRAPH_HANDLE:
                descriptor.set(name, kind, [real[value] for value in values] if kind == DESCRIPTOR_TYPE else values)
        elif descriptor.kind != SEARCH:
            descriptor.finalize()
        else:
            graph = descriptor.parts[SEARCH_GRAPH]
            if any(has_engine(cudnn, graph, heuristic, device) for heuristic in (QUICK_HEURISTIC, FALLBACK_HEURISTIC)):
                print(graph.parts[GRAPH_OPERATIONS].kind)


if __name__ == "__main__":
    replay(load(Path(sys.argv[1])), Path(sys.argv[2]).read_text().splitlines())
