"""Reads a trace by Perfetto's published schema, and prints its slices and counters as JSON.

As Perfetto's trace processor does, it looks texts up in the order of the file, then sorts the
events by time and pairs each end with the last begin on its track.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "some field is not in the schema"
assert trace.packet[0].sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED

tracks, paths, names, keys, texts, events = {}, {}, {}, {}, {}, []
for packet in trace.packet:
    assert packet.trusted_packet_sequence_id
    interned = packet.interned_data
    names.update((it.iid, it.name) for it in interned.event_names)
    keys.update((it.iid, it.name) for it in interned.debug_annotation_names)
    texts.update((it.iid, it.str.decode()) for it in interned.debug_annotation_string_values)
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        tracks[track.uuid] = track
        above = paths[track.parent_uuid] + "/" if track.parent_uuid else ""
        paths[track.uuid] = above + track.name
    elif packet.HasField("track_event"):
        event = packet.track_event
        arguments = {
            keys[it.name_iid]: texts[it.string_value_iid] if it.string_value_iid else it.uint_value
            for it in event.debug_annotations
        }
        name = names[event.name_iid] if event.name_iid else None
        events.append((packet.timestamp, event, tracks[event.track_uuid], name, arguments))

slices, counters, open_slices = [], defaultdict(list), defaultdict(list)
for time, event, track, name, arguments in sorted(events, key=lambda it: it[0]):
    assert track.HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
    if event.type == TrackEvent.TYPE_COUNTER:
        counters[track.name].append((time, event.double_counter_value))
    elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
        begun = {"name": name, "start": time, "track": paths[track.uuid], "arguments": arguments}
        links = {"begins": list(event.flow_ids), "ends": list(event.terminating_flow_ids)}
        open_slices[track.uuid].append({**begun, **links})
    else:
        assert event.type == TrackEvent.TYPE_SLICE_END
        begun = open_slices[track.uuid].pop()
        slices.append({**begun, "length": time - begun["start"]})

assert not any(open_slices.values())
print(json.dumps({"slices": slices, "counters": counters}))
