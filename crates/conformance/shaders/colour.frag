#version 450
layout(push_constant) uniform Settings { float shift; uint discards; };
layout(location = 0) out vec4 colour;

void main() {
    if (discards != 0) discard;
    colour = vec4(1, 0.5, 0.25, 0.5);
}
