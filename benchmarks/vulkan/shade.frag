#version 450

layout(constant_id = 0) const int ROUNDS = 1;
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 colour;

void main() {
    vec2 z = place;
    for (int round = 0; round < ROUNDS; round++) z = sin(z.yx * 1.7 + place);
    colour = vec4(z, 0, 1);
}
