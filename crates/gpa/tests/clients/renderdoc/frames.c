/* Shows five frames through GLX, each one draw of a triangle that covers 64 by 64 pixels. */
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>

static void attach(GLuint program, GLenum stage, const char* source) {
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

int main(void) {
    const int wanted[] = {GLX_DOUBLEBUFFER, True, GLX_RED_SIZE, 8, None};
    const int core[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 3, GLX_CONTEXT_MINOR_VERSION_ARB, 3, None};
    PFNGLXCREATECONTEXTATTRIBSARBPROC create =
        (void*)glXGetProcAddress((const GLubyte*)"glXCreateContextAttribsARB");
    int count;
    Display* display = XOpenDisplay(NULL);
    GLXFBConfig config = *glXChooseFBConfig(display, DefaultScreen(display), wanted, &count);
    Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, 64, 64, 0, 0, 0);
    XMapWindow(display, window);
    glXMakeCurrent(display, window, create(display, config, NULL, True, core));

    GLuint array, colour, target, program = glCreateProgram();
    attach(program, GL_VERTEX_SHADER, "#version 330\nvoid main() {"
           "gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }");
    attach(program, GL_FRAGMENT_SHADER, "#version 330\nout vec4 c; void main() { c = vec4(1); }");
    glLinkProgram(program);
    glUseProgram(program);
    glGenVertexArrays(1, &array);
    glBindVertexArray(array);
    glGenRenderbuffers(1, &colour);
    glBindRenderbuffer(GL_RENDERBUFFER, colour);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, 64, 64);
    glGenFramebuffers(1, &target);
    glBindFramebuffer(GL_FRAMEBUFFER, target);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, colour);
    glViewport(0, 0, 64, 64);
    for (int frame = 0; frame < 5; frame++) {
        glDrawArrays(GL_TRIANGLES, 0, 3);
        glXSwapBuffers(display, window);
    }
}
