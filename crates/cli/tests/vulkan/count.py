"""A wgpu compute program whose shader counts its own invocations."""

import hashlib

import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> total: atomic<u32>;
@group(0) @binding(1) var<storage, read_write> cells: array<u32>;

@compute @workgroup_size(16, 2)
fn mix(@builtin(global_invocation_id) id: vec3<u32>) {
    atomicAdd(&total, 1u);
    let cell = id.x * 2u + id.y;
    cells[cell] = cells[cell] * 1664525u + cell;
}
"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()
usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
total, cells = (device.create_buffer(size=size, usage=usage) for size in (4, 4 * 32 * 10))
module = device.create_shader_module(code=SHADER)
pipeline = device.create_compute_pipeline(
    layout="auto", compute={"module": module, "entry_point": "mix"}
)
entries = [{"binding": i, "resource": {"buffer": it}} for i, it in enumerate([total, cells])]
group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

for groups in range(1, 11):
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(groups)
    compute.end()
    device.queue.submit([encoder.finish()])

print("invocations", device.queue.read_buffer(total).cast("I")[0])
print("cells", hashlib.sha256(device.queue.read_buffer(cells)).hexdigest())
