#version 450
// 4 bytes of shared memory for each of `floats`, and about one VGPR for each of `kept`.
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const uint floats = 8192;
layout(constant_id = 2) const int kept = 4;
layout(set = 0, binding = 1) volatile buffer Data { float data[]; };
layout(set = 2, binding = 0) uniform sampler2D textures[3];
layout(set = 2, binding = 5, rgba8) uniform image2D picture;
layout(push_constant) uniform Push { uint shift; };
shared float tile[floats];

void main() {
    uint id = gl_LocalInvocationIndex;
    float values[kept];
    for (int i = 0; i < kept; i++) values[i] = data[id + 64 * i];
    tile[id + shift] = textureLod(textures[shift], vec2(id), 0).x;
    barrier();
    for (int i = 0; i < kept; i++) data[id + 64 * i] = values[kept - 1 - i];
    imageStore(picture, ivec2(id), vec4(tile[id ^ shift]));
}
