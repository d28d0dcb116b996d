//! NVIDIA's driver API.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};
use std::slice;

use super::nvrtc::Nvrtc;
use super::{BLOCK, Device, Handle, KERNELS, Queue, call, functions, open, text};
use crate::GpuError;
use crate::launch::{INPUT_LEN, OUTPUT_LEN, Shape};

// From cuda.h.
const ERROR_NO_DEVICE: c_int = 100;
const ERROR_NOT_READY: c_int = 600;
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;
const STREAM_NON_BLOCKING: u32 = 1;

functions!(Functions {
    cuInit(u32) -> c_int;
    cuGetErrorName(c_int, *mut *const c_char) -> c_int;
    cuDeviceGet(*mut c_int, c_int) -> c_int;
    cuDeviceGetName(*mut u8, c_int, c_int) -> c_int;
    cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
    cuDevicePrimaryCtxRetain(*mut Handle, c_int) -> c_int;
    cuCtxSetCurrent(Handle) -> c_int;
    cuModuleLoadData(*mut Handle, *const u8) -> c_int;
    cuModuleGetFunction(*mut Handle, Handle, *const c_char) -> c_int;
    cuMemAlloc_v2(*mut u64, usize) -> c_int;
    cuMemFree_v2(u64) -> c_int;
    cuMemAllocHost_v2(*mut *mut u8, usize) -> c_int;
    cuMemFreeHost(*mut u8) -> c_int;
    cuStreamCreate(*mut Handle, u32) -> c_int;
    cuStreamQuery(Handle) -> c_int;
    cuStreamDestroy_v2(Handle) -> c_int;
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle) -> c_int;
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle) -> c_int;
    cuMemsetD8Async(u64, u8, usize, Handle) -> c_int;
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, *mut Handle) -> c_int;
});

impl Functions {
    fn check(&self, name: &str, status: c_int) -> Result<(), GpuError> {
        match status {
            0 => return Ok(()),
            ERROR_NO_DEVICE => return Err(GpuError::Absent("CUDA finds no device".into())),
            _ => {}
        }
        let mut error = null();
        // SAFETY: the driver gives a static string, or null for a status that it does not know.
        let error = unsafe {
            (self.cuGetErrorName)(status, &mut error);
            (!error.is_null()).then(|| CStr::from_ptr(error).to_string_lossy())
        };
        let error = error.unwrap_or_else(|| format!("error {status}").into());
        Err(GpuError::Failed(format!("{name} gave {error}")))
    }
}

#[derive(Clone, Copy)]
struct Context {
    cuda: Functions,
    handle: Handle,
    kernels: [Handle; 2],
}

// SAFETY: the driver is thread-safe, and each use first makes the context current on its thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

struct Card {
    name: String,
    context: Context,
}

/// The first device that `CUDA_VISIBLE_DEVICES` leaves.
pub(crate) fn device() -> Result<Box<dyn Device>, GpuError> {
    let absent = || GpuError::Absent("NVIDIA's driver, libcuda.so.1, is not installed".into());
    let cuda = Functions::bind(open(&["libcuda.so.1"]).ok_or_else(absent)?)?;
    let (mut device, mut major, mut minor, mut name) = (0, 0, 0, [0; 256]);
    let (mut handle, mut module, mut kernels) = (null_mut(), null_mut(), [null_mut(); 2]);
    // SAFETY: every pointer is to a local of the size that the call expects.
    unsafe {
        call!(cuda, cuInit(0))?;
        call!(cuda, cuDeviceGet(&mut device, 0))?;
        call!(cuda, cuDeviceGetName(name.as_mut_ptr(), 256, device))?;
        call!(
            cuda,
            cuDeviceGetAttribute(&mut major, COMPUTE_CAPABILITY_MAJOR, device)
        )?;
        call!(
            cuda,
            cuDeviceGetAttribute(&mut minor, COMPUTE_CAPABILITY_MINOR, device)
        )?;
        // With a card present, a missing compiler is worth a warning.
        let nvrtc = Nvrtc::load().map_err(|error| GpuError::Failed(error.to_string()))?;
        let cubin = nvrtc.compile(10 * major + minor)?.cubin;
        call!(cuda, cuDevicePrimaryCtxRetain(&mut handle, device))?;
        call!(cuda, cuCtxSetCurrent(handle))?;
        call!(cuda, cuModuleLoadData(&mut module, cubin.as_ptr()))?;
        for (kernel, name) in kernels.iter_mut().zip(KERNELS) {
            call!(cuda, cuModuleGetFunction(kernel, module, name.as_ptr()))?;
        }
    }
    let context = Context {
        cuda,
        handle,
        kernels,
    };
    Ok(Box::new(Card {
        name: text(&name),
        context,
    }))
}

impl Device for Card {
    fn name(&self) -> &str {
        &self.name
    }

    fn queue(&self) -> Result<Box<dyn Queue>, GpuError> {
        let (context, cuda) = (self.context, &self.context.cuda);
        let mut stream = Box::new(Stream {
            context,
            handle: null_mut(),
            pinned: null_mut(),
            memory: 0,
        });
        // SAFETY: the outputs are fields of `stream`, which frees whatever it has been given.
        unsafe {
            call!(cuda, cuCtxSetCurrent(context.handle))?;
            call!(
                cuda,
                cuStreamCreate(&mut stream.handle, STREAM_NON_BLOCKING)
            )?;
            call!(
                cuda,
                cuMemAllocHost_v2(&mut stream.pinned, INPUT_LEN + OUTPUT_LEN)
            )?;
            stream.pinned.write_bytes(0, INPUT_LEN + OUTPUT_LEN);
            call!(
                cuda,
                cuMemAlloc_v2(&mut stream.memory, INPUT_LEN + OUTPUT_LEN)
            )?;
        }
        Ok(stream)
    }
}

/// In both buffers the output follows the input.
struct Stream {
    context: Context,
    handle: Handle,
    pinned: *mut u8,
    memory: u64,
}

// SAFETY: it owns its stream and buffers, which any thread may use.
unsafe impl Send for Stream {}

impl Queue for Stream {
    fn buffers(&mut self) -> (&mut [u8], &mut [u8]) {
        // SAFETY: the allocation has this length, is initialised, and lives as long as `self`.
        unsafe { slice::from_raw_parts_mut(self.pinned, INPUT_LEN + OUTPUT_LEN) }
            .split_at_mut(INPUT_LEN)
    }

    fn start(&mut self, shape: Shape) -> Result<(), GpuError> {
        let (cuda, stream) = (&self.context.cuda, self.handle);
        let (input, output) = (self.memory, self.memory + INPUT_LEN as u64);
        let (kernel, numbers) = (self.context.kernels[shape.kernel()], shape.arguments());
        let addresses = [input, output];
        let mut arguments: Vec<Handle> = (addresses.iter().map(pointer))
            .chain(numbers.iter().map(pointer))
            .collect();
        let (blocks, arguments) = (numbers[0].div_ceil(BLOCK), arguments.as_mut_ptr());
        // SAFETY: a shape fits the buffers, and the arguments match the kernel's parameters.
        unsafe {
            call!(cuda, cuCtxSetCurrent(self.context.handle))?;
            call!(
                cuda,
                cuMemcpyHtoDAsync_v2(input, self.pinned, shape.input_len(), stream)
            )?;
            let launched = call!(
                cuda,
                cuLaunchKernel(
                    kernel,
                    blocks,
                    1,
                    1,
                    BLOCK,
                    1,
                    1,
                    0,
                    stream,
                    arguments,
                    null_mut()
                )
            );
            let wiped = call!(cuda, cuMemsetD8Async(input, 0, shape.keys_len(), stream));
            launched.and(wiped)?;
            let (results, len) = (self.pinned.add(INPUT_LEN), shape.output_len());
            let fetched = call!(cuda, cuMemcpyDtoHAsync_v2(results, output, len, stream));
            fetched.and(call!(cuda, cuMemsetD8Async(output, 0, len, stream)))
        }
    }

    fn is_done(&mut self) -> Result<bool, GpuError> {
        let cuda = &self.context.cuda;
        // SAFETY: the stream is live.
        match unsafe { (cuda.cuStreamQuery)(self.handle) } {
            ERROR_NOT_READY => Ok(false),
            status => cuda.check("cuStreamQuery", status).map(|()| true),
        }
    }
}

fn pointer<T>(value: &T) -> Handle {
    std::ptr::from_ref(value).cast_mut().cast()
}

impl Drop for Stream {
    fn drop(&mut self) {
        let cuda = &self.context.cuda;
        // SAFETY: a queue is dropped only while idle, and the driver refuses what was never made.
        unsafe {
            (cuda.cuCtxSetCurrent)(self.context.handle);
            (cuda.cuMemFree_v2)(self.memory);
            (cuda.cuMemFreeHost)(self.pinned);
            if !self.handle.is_null() {
                (cuda.cuStreamDestroy_v2)(self.handle);
            }
        }
    }
}
