"""The sources that the log does not hold as such: arguments, schedules, inserted and decoded data.

Their messages are numbered after all others, and a patch finds them by name.
"""

import functools

from envfuzz.engine import layout
from envfuzz.errors import BadFileError, ReplayError
from envfuzz.messages import log
from envfuzz.store.schedule import SCHEDULE
from envfuzz.world.compressed import add_compressed
from envfuzz.world.decrypted import add_decrypted, uses_tls
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.nodes import ARGUMENTS, INSERTED, Message, Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.replayer import Replayer

_PLACES_PER_SOCKET, _PLACES_PER_PROCESS = 64, 2048
_TIMEOUT_MILLISECONDS = 60_000


def add_derived(recording: Recording, inputs: Inputs) -> None:
    plaintexts = _list_plaintexts(recording, inputs)
    for world, process in enumerate(inputs.processes):
        add = functools.partial(inputs.add, world)
        if arguments := _arguments(process):
            add(arguments)
            process.argument_message = arguments.first_number
        room = _PLACES_PER_PROCESS
        for socket in [node for node in process.nodes if node.kind == layout.NODE_SOCKET]:
            places = [
                each for each in socket.messages[:_PLACES_PER_SOCKET] if _can_be_followed(each)
            ]
            if places and (room := room - len(places)) >= 0:
                add(inserted := _inserted(process, socket, places))
                for index, message in enumerate(places, inserted.first_number):
                    message.inserted = index
        if world in plaintexts:
            add_decrypted(process, recording.log, plaintexts[world], add)
        add_compressed(process, recording.log, add)
    for world, process in enumerate(inputs.processes):
        if schedule := _schedule(process, inputs.processes):
            inputs.add(world, schedule)
            process.schedule_message = schedule.first_number


def _schedule(process: Process, every: list[Process]) -> Node | None:
    """It is empty, and is there only if the process has threads or signals to choose for."""
    if (start := process.concurrency.start) is None:
        return None
    relatives = {each.pid for each in every if each.part is process.part}
    process.concurrency.note_relatives(process.signals.messages, relatives)
    node = process.new_node(layout.NODE_VIRTUAL, SCHEDULE)
    node.messages.append(Message([], 0, snapshot_point=start, is_input=True, made=b""))
    return node


def _arguments(process: Process) -> Node | None:
    """All but the first, each with its NUL."""
    if not process.start or process.loaded_at < 0:
        return None
    data = process.start.data(layout.START_ARGUMENTS).partition(b"\0")[2]
    node = process.new_node(layout.NODE_VIRTUAL, ARGUMENTS)
    node.messages.append(
        Message([], len(data), snapshot_point=process.loaded_at, is_input=True, made=data)
    )
    return node


def _can_be_followed(message: Message) -> bool:
    return message.is_input and not message.value and message.snapshot_point >= 0


def _inserted(process: Process, socket: Node, places: list[Message]) -> Node:
    """An empty message after each of these, which the peer sends only if a patch fills it."""
    socket.inserted = node = process.new_node(layout.NODE_VIRTUAL, INSERTED + socket.name)
    node.outer = socket
    for each in places:
        message = Message([], 0, each.event, each.arrival, each.snapshot_point, index=each.index)
        message.is_input, message.was_read, message.made = True, False, b""
        node.messages.append(message)
    return node


def _list_plaintexts(recording: Recording, inputs: Inputs) -> dict[int, list[bytes]]:
    worlds = [
        world
        for world, process in enumerate(inputs.processes)
        if not process.obstacle and uses_tls(process, recording.log, recording.tables)
    ]
    if not worlds:
        return {}
    inputs.is_decrypted = True
    try:
        with Replayer(recording, inputs) as replayer:
            # Those that it has found lack the plaintext.
            del inputs.dialogues
            return {
                world: replayer.list_plaintext(Changes(world, {}), _TIMEOUT_MILLISECONDS)
                for world in worlds
            }
    except (BadFileError, ReplayError) as error:
        log.warning(f"what came over TLS is not decrypted: {error}")
        inputs.is_decrypted = False
        return {}
