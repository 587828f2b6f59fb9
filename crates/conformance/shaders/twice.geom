#version 450
layout(points) in;
layout(triangle_strip, max_vertices = 6) out;
layout(location = 0) in float index[];

void main() {
    for (int vertex = 0; vertex < 6; vertex++) {
        int corner = vertex % 3;
        gl_Position = vec4(corner == 1 ? 1 : -1, corner == 2 ? 1 : -1, 1 / (2 + index[0]), 1);
        EmitVertex();
        if (corner == 2) EndPrimitive();
    }
}
