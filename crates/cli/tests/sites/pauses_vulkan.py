"""A wgpu loop that sleeps before each submission."""

import time

import wgpu

device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(code="@compute @workgroup_size(1) fn idle() {}")
pipeline = device.create_compute_pipeline(
    layout="auto", compute={"module": module, "entry_point": "idle"}
)
done = device.create_buffer(size=4, usage=wgpu.BufferUsage.COPY_SRC)
for _ in range(40):
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.dispatch_workgroups(1)
    compute.end()
    time.sleep(0.01)  # sleep
    device.queue.submit([encoder.finish()])
device.queue.read_buffer(done)
