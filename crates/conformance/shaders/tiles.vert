#version 450
// Instance N is a quad of six vertices that covers tile N of a square grid.

layout(constant_id = 0) const int TILES = 1;
layout(location = 0) out vec2 place;

const vec2 CORNERS[6] = vec2[](vec2(0, 0), vec2(1, 0), vec2(0, 1), vec2(0, 1), vec2(1, 0), vec2(1, 1));

void main() {
    vec2 tile = vec2(gl_InstanceIndex % TILES, gl_InstanceIndex / TILES);
    place = (tile + CORNERS[gl_VertexIndex % 6]) / TILES;
    gl_Position = vec4(place * 2 - 1, 0, 1);
}
