#version 450

// One tile of a square grid.
layout(push_constant) uniform Tile { uint number, across; };
layout(location = 0) out vec2 place;

void main() {
    const vec2 corners[] = {{0, 0}, {1, 0}, {0, 1}, {0, 1}, {1, 0}, {1, 1}};
    place = (vec2(number % across, number / across % across) + corners[gl_VertexIndex]) / across;
    gl_Position = vec4(2 * place - 1, 0, 1);
}
