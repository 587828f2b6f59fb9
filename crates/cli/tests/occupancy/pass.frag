#version 450
// Eight colours go out, which takes 32 VGPRs.
layout(location = 0) in vec4 inputs[8];
layout(location = 0) out vec4 colours[8];
layout(binding = 0) uniform sampler2D picture;

void main() {
    for (int i = 0; i < 8; i++) colours[i] = texture(picture, inputs[i].xy) * inputs[i];
}
