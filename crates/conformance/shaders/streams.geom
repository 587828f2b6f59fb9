#version 450
layout(points) in;
layout(points, max_vertices = 10) out;
layout(location = 0) in float index[];
layout(location = 0, stream = 0, xfb_buffer = 0, xfb_offset = 0, xfb_stride = 4) out float first;
layout(location = 1, stream = 1, xfb_buffer = 1, xfb_offset = 0, xfb_stride = 4) out float second;
layout(location = 2, stream = 2, xfb_buffer = 2, xfb_offset = 0, xfb_stride = 4) out float third;
layout(location = 3, stream = 3, xfb_buffer = 3, xfb_offset = 0, xfb_stride = 4) out float fourth;

#define EMIT(stream, value) \
    for (int point = 0; point <= stream; point++) { \
        value = index[0]; \
        gl_PointSize = 1; \
        EmitStreamVertex(stream); \
        EndStreamPrimitive(stream); \
    }

void main() {
    EMIT(0, first)
    EMIT(1, second)
    EMIT(2, third)
    EMIT(3, fourth)
}
