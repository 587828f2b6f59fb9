#version 450
layout(quads) in;

void main() {
    gl_Position = vec4(2 * gl_TessCoord.xy - 1, gl_in[0].gl_Position.zw);
}
