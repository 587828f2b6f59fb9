"""Covers a target of 128 by 128 pixels as many times as the argument says."""

import sys

import wgpu

SHADER = """
@vertex
fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4f(f32(i & 1u) * 4.0 - 1.0, f32(i >> 1u) * 4.0 - 1.0, 0.5, 1.0);
}

@fragment
fn colour() -> @location(0) vec4f {
    return vec4f(1.0);
}
"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()
shader = device.create_shader_module(code=SHADER)
pipeline = device.create_render_pipeline(
    layout="auto",
    vertex={"module": shader, "entry_point": "corner"},
    fragment={"module": shader, "entry_point": "colour", "targets": [{"format": "rgba8unorm"}]},
)
target = device.create_texture(
    size=(128, 128, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC"
)

commands = device.create_command_encoder()
attachment = {"view": target.create_view(), "load_op": "clear", "store_op": "store"}
render = commands.begin_render_pass(color_attachments=[attachment])
render.set_pipeline(pipeline)
render.draw(3, int(sys.argv[1]))
render.end()
device.queue.submit([commands.finish()])
device.queue.read_texture({"texture": target}, {"bytes_per_row": 256}, (1, 1, 1))
