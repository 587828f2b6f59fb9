/* Direct3D 11 and 12. A unit of work is a triangle, all of whose corners are at the origin. */
#define COBJMACROS
#include <initguid.h>

#include <d3d11.h>
#include <d3d12.h>
#include <d3dcompiler.h>

#include "client.h"

#define HR(call) CHECK(SUCCEEDED(call))

static ID3D11DeviceContext* immediate;
static ID3D12Device* device12;
static ID3D12CommandQueue* queue;
static ID3D12RootSignature* root;
static ID3D12PipelineState* pipeline;

static D3D12_SHADER_BYTECODE vertex_shader(void) {
    const char* source = "float4 main() : SV_Position { return float4(0, 0, 0, 1); }";
    ID3DBlob* code;
    HR(D3DCompile(source, strlen(source), NULL, NULL, NULL, "main", "vs_4_0", 0, 0, &code, NULL));
    return (D3D12_SHADER_BYTECODE){ID3D10Blob_GetBufferPointer(code), ID3D10Blob_GetBufferSize(code)};
}

static void* open11(void) {
    const D3D12_SHADER_BYTECODE code = vertex_shader();
    ID3D11Device* device;
    ID3D11VertexShader* shader;
    HR(D3D11CreateDevice(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, NULL, 0, D3D11_SDK_VERSION,
                         &device, NULL, &immediate));
    HR(ID3D11Device_CreateVertexShader(device, code.pShaderBytecode, code.BytecodeLength, NULL,
                                       &shader));
    ID3D11DeviceContext_VSSetShader(immediate, shader, NULL, 0);
    ID3D11DeviceContext_IASetPrimitiveTopology(immediate, D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
    return device;
}

static void* begin11(GpaCommandListType type) { return NULL; }

static void work11(void* commands, unsigned units) {
    ID3D11DeviceContext_Draw(immediate, 3 * units, 0);
}

static void submit11(void* commands) { ID3D11DeviceContext_Flush(immediate); }

const Workload d3d11_workload = {
    open11, begin11, work11, submit11, "IAVERTICES", "input_vertices", 3, kGpaCommandListNone};

static void* open12(void) {
    const D3D12_COMMAND_QUEUE_DESC direct = {D3D12_COMMAND_LIST_TYPE_DIRECT};
    const D3D12_ROOT_SIGNATURE_DESC empty = {0};
    ID3DBlob* blob;
    HR(D3D12CreateDevice(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void**)&device12));
    HR(ID3D12Device_CreateCommandQueue(device12, &direct, &IID_ID3D12CommandQueue, (void**)&queue));
    HR(D3D12SerializeRootSignature(&empty, D3D_ROOT_SIGNATURE_VERSION_1, &blob, NULL));
    HR(ID3D12Device_CreateRootSignature(device12, 0, ID3D10Blob_GetBufferPointer(blob),
                                        ID3D10Blob_GetBufferSize(blob), &IID_ID3D12RootSignature,
                                        (void**)&root));
    const D3D12_GRAPHICS_PIPELINE_STATE_DESC state = {
        root, vertex_shader(), .SampleMask = ~0u, .SampleDesc = {1},
        .RasterizerState = {D3D12_FILL_MODE_SOLID, D3D12_CULL_MODE_NONE},
        .PrimitiveTopologyType = D3D12_PRIMITIVE_TOPOLOGY_TYPE_TRIANGLE};
    HR(ID3D12Device_CreateGraphicsPipelineState(device12, &state, &IID_ID3D12PipelineState,
                                                (void**)&pipeline));
    return device12;
}

static void* begin12(GpaCommandListType kind) {
    const D3D12_COMMAND_LIST_TYPE type = kind == kGpaCommandListSecondary
                                             ? D3D12_COMMAND_LIST_TYPE_BUNDLE
                                             : D3D12_COMMAND_LIST_TYPE_DIRECT;
    void *allocator, *list;
    HR(ID3D12Device_CreateCommandAllocator(device12, type, &IID_ID3D12CommandAllocator, &allocator));
    HR(ID3D12Device_CreateCommandList(device12, 0, type, allocator, pipeline,
                                      &IID_ID3D12GraphicsCommandList, &list));
    return list;
}

static void work12(void* commands, unsigned units) {
    ID3D12GraphicsCommandList* list = commands;
    const D3D12_VIEWPORT viewport = {0, 0, 1, 1, 0, 1};
    const D3D12_RECT scissor = {0, 0, 1, 1};
    if (ID3D12GraphicsCommandList_GetType(list) != D3D12_COMMAND_LIST_TYPE_BUNDLE) {
        ID3D12GraphicsCommandList_RSSetViewports(list, 1, &viewport);
        ID3D12GraphicsCommandList_RSSetScissorRects(list, 1, &scissor);
    }
    ID3D12GraphicsCommandList_SetGraphicsRootSignature(list, root);
    ID3D12GraphicsCommandList_IASetPrimitiveTopology(list, D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
    ID3D12GraphicsCommandList_DrawInstanced(list, 3 * units, 1, 0, 0);
}

static void submit12(void* commands) {
    ID3D12GraphicsCommandList* list = commands;
    ID3D12Fence* fence;
    HR(ID3D12GraphicsCommandList_Close(list));
    HR(ID3D12Device_CreateFence(device12, 0, 0, &IID_ID3D12Fence, (void**)&fence));
    ID3D12CommandQueue_ExecuteCommandLists(queue, 1, (ID3D12CommandList**)&list);
    HR(ID3D12CommandQueue_Signal(queue, fence, 1));
    HR(ID3D12Fence_SetEventOnCompletion(fence, 1, NULL));
}

static void execute12(void* primary, void* bundle) {
    HR(ID3D12GraphicsCommandList_Close((ID3D12GraphicsCommandList*)bundle));
    ID3D12GraphicsCommandList_ExecuteBundle((ID3D12GraphicsCommandList*)primary, bundle);
}

const Workload d3d12_workload = {open12, begin12, work12, submit12, "IAVERTICES", "input_vertices",
                                 3, kGpaCommandListPrimary, execute12, .secondary_is_blind = 1};

static HRESULT WINAPI has_hung(void* device) { return DXGI_ERROR_DEVICE_HUNG; }

/* Wine cannot remove a device, so this replaces the method that tells. */
static void remove_device(const Workload* api, void* native) {
    void* method = api == &d3d11_workload
                       ? (void*)&((ID3D11Device*)native)->lpVtbl->GetDeviceRemovedReason
                       : (void*)&device12->lpVtbl->GetDeviceRemovedReason;
    DWORD before;
    CHECK(VirtualProtect(method, sizeof(void*), PAGE_EXECUTE_READWRITE, &before));
    *(void**)method = has_hung;
}

static void a_removed_device_is_refused(const Workload* api, void* native) {
    GpaContextId context;
    GpaSessionId session;
    GpaCommandListId list = NULL;
    GpaUInt64 value;
    OK(GpaOpenContext(native, kGpaOpenContextClockModeNoneBit, &context));
    CHECK(strstr(last_message, "hardware counters do not work on Direct3D yet"));
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    OK(GpaEnableCounterByName(session, api->counter));
    OK(GpaBeginSession(session));
    OK(GpaBeginCommandList(session, 0, api->begin(api->list_type), api->list_type, &list));
    OK(GpaBeginSample(0, list));
    OK(GpaEndSample(list));
    OK(GpaEndCommandList(list));
    remove_device(api, native);
    OK(GpaEndSession(session));
    REFUSED(Failed, GpaGetSampleResult(session, 0, sizeof value, &value));
    CHECK(strstr(last_message, "was removed"));
    OK(GpaCloseContext(context));
    REFUSED(Failed, GpaOpenContext(native, 0, &context));
    CHECK(strstr(last_message, "was removed"));
}

void check_direct3d_refusals(const Workload* api, void* native) {
    GpaContextId context;
    GpaSessionId session;
    GpaCommandListId list = NULL;
    ID3DBlob* no_device;
    HR(D3DCreateBlob(1, &no_device));
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    REFUSED(InvalidParameter, GpaOpenContext(no_device, 0, &context));
    if (api == &d3d11_workload) {
        ID3D11DeviceContext* deferred;
        HR(ID3D11Device_CreateDeferredContext((ID3D11Device*)native, 0, &deferred));
        REFUSED(InvalidParameter, GpaOpenContext(deferred, 0, &context));
        CHECK(strstr(last_message, "deferred context"));
        OK(GpaOpenContext(immediate, 0, &context));
    } else {
        void *direct = begin12(kGpaCommandListPrimary), *bundle = begin12(kGpaCommandListSecondary);
        OK(GpaOpenContext(queue, 0, &context));
        OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
        OK(GpaEnableAllCounters(session));
        OK(GpaBeginSession(session));
        REFUSED(Failed, GpaBeginCommandList(session, 0, queue, kGpaCommandListPrimary, &list));
        REFUSED(Failed, GpaBeginCommandList(session, 0, bundle, kGpaCommandListPrimary, &list));
        REFUSED(Failed, GpaBeginCommandList(session, 0, direct, kGpaCommandListSecondary, &list));
        OK(GpaBeginCommandList(session, 0, direct, kGpaCommandListPrimary, &list));
    }
    OK(GpaCloseContext(context));
    a_removed_device_is_refused(api, native);
    OK(GpaDestroy());
}
