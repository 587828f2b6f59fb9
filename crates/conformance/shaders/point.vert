#version 450
layout(location = 0) out float index;

void main() {
    index = gl_VertexIndex;
    gl_PointSize = 1;
}
