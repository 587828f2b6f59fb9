// Compile with: glslangValidator -V -g0 -o empty.comp.spv empty.comp
#version 450
layout(local_size_x = 64) in;

void main() {}
