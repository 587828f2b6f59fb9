#version 450
// Each invocation counts itself, and each workgroup its own members.

layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Total { uint total; };

shared uint members;

void main() {
    if (gl_LocalInvocationIndex == 0) members = 0;
    barrier();
    atomicAdd(members, 1);
    barrier();
    if (gl_LocalInvocationIndex == 0) atomicAdd(total, members);
}
