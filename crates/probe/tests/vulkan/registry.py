"""Prints each command of Khronos's registry as JSON: its tasks, and its parameters' sizes."""

import json
import struct
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

REGISTRY = ElementTree.parse(Path(sysconfig.get_path("purelib")) / "vulkan_object/vk.xml")
TYPES = {it.get("name") or it.findtext("name"): it for it in REGISTRY.iterfind("types/type")}
WIDE_ENUMS = {it.get("name") for it in REGISTRY.iterfind("enums[@bitwidth='64']")}
PLAIN = {"uint16_t": 2, "uint64_t": 8, "size_t": struct.calcsize("N")}


def size_of(name: str) -> int:
    declared = TYPES[name]
    if name in PLAIN:
        return PLAIN[name]
    if declared.get("category") == "handle" or name in WIDE_ENUMS:
        return 8
    inner = declared.get("alias") or declared.findtext("type")
    return size_of(inner) if inner else 4


def describe(parameter: ElementTree.Element) -> tuple[int, bool]:
    name = parameter.findtext("type", "")
    if set("*[") & set("".join(parameter.itertext())):
        return struct.calcsize("P"), False
    return size_of(name), name == "float"


def main() -> None:
    parts = [*REGISTRY.iterfind("feature"), *REGISTRY.iterfind("extensions/extension")]
    used = {
        command.get("name")
        for part in parts
        if "vulkan" in part.get("api", part.get("supported", "")).split(",")
        for command in part.iter("command")
    }
    commands = {}
    for command in REGISTRY.iterfind("commands/command[proto]"):
        parameters = [it for it in command.iterfind("param") if it.get("api") != "vulkansc"]
        if command.get("api") != "vulkansc":
            commands[command.findtext("proto/name")] = {
                "tasks": command.get("tasks", "").split(","),
                "parameters": [describe(it) for it in parameters],
            }
    for alias in REGISTRY.iterfind("commands/command[@alias]"):
        commands[alias.get("name")] = commands[alias.get("alias")]
    print(json.dumps({name: it for name, it in commands.items() if name in used}))


main()
