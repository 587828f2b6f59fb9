#version 450
// 32 floats come in and go out, so they take as many VGPRs.
layout(location = 0) in vec4 inputs[8];
layout(location = 0) out vec4 outputs[8];
layout(binding = 0) uniform Camera { mat4 view; };

void main() {
    gl_Position = view * inputs[0];
    outputs = inputs;
}
