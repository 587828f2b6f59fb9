#version 450
layout(push_constant) uniform Settings { float shift; uint discards; };

void main() {
    int corner = gl_VertexIndex % 3;
    gl_Position = vec4((corner == 1 ? 1 : -1) + shift, corner == 2 ? 1 : -1, 0.5, 1);
}
