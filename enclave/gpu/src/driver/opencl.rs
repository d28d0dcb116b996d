//! OpenCL 1.2, through the system's loader of vendors' drivers.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::slice;

use super::{BLOCK, Device, Handle, KERNELS, Queue, call, functions, open, text};
use crate::launch::{INPUT_LEN, OUTPUT_LEN, Shape};
use crate::{GpuError, SOURCE};

// From CL/cl.h.
const DEVICE_TYPE_GPU_OR_ACCELERATOR: u64 = 1 << 2 | 1 << 3;
const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const DEVICE_NAME: u32 = 0x102b;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const KERNEL_WORK_GROUP_SIZE: u32 = 0x11b0;
const EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11d3;
const MEM_READ_WRITE: u64 = 1;
const MEM_ALLOC_HOST_PTR: u64 = 1 << 4;
const MAP_READ_AND_WRITE: u64 = 3;

/// The most platforms that are asked for a device.
const MAX_PLATFORMS: u32 = 16;

/// A list of events to wait for. A queue runs in order, so it is always empty.
type Waits = *const Handle;

functions!(Functions {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut i32) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> i32;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clGetKernelWorkGroupInfo(Handle, Handle, u32, usize, *mut usize, *mut usize) -> i32;
    clSetKernelArg(Handle, u32, usize, *const c_void) -> i32;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, Handle, *mut i32) -> Handle;
    clEnqueueMapBuffer(Handle, Handle, u32, u64, usize, usize, u32, Waits, *mut Handle, *mut i32) -> Handle;
    clEnqueueUnmapMemObject(Handle, Handle, *mut u8, u32, Waits, *mut Handle) -> i32;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, Waits, *mut Handle) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Waits, *mut Handle) -> i32;
    clEnqueueFillBuffer(Handle, Handle, *const u32, usize, usize, usize, u32, Waits, *mut Handle) -> i32;
    clEnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, Waits, *mut Handle) -> i32;
    clFlush(Handle) -> i32;
    clFinish(Handle) -> i32;
    clGetEventInfo(Handle, u32, usize, *mut i32, *mut usize) -> i32;
    clReleaseEvent(Handle) -> i32;
    clReleaseKernel(Handle) -> i32;
    clReleaseMemObject(Handle) -> i32;
    clReleaseCommandQueue(Handle) -> i32;
});

impl Functions {
    fn check(&self, name: &str, status: i32) -> Result<(), GpuError> {
        match status {
            0 => Ok(()),
            _ => Err(GpuError::Failed(format!(
                "{name} gave OpenCL error {status}"
            ))),
        }
    }
}

/// Calls a function that returns an object, and its status through a last argument.
macro_rules! create {
    ($table:expr, $name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let handle = ($table.$name)($($argument),*, &mut status);
        $table.check(stringify!($name), status).map(|()| handle)
    }};
}

struct Program {
    cl: Functions,
    name: String,
    device: Handle,
    context: Handle,
    handle: Handle,
}

// SAFETY: all of OpenCL is thread-safe but for a kernel's arguments, and each queue has its own kernels.
unsafe impl Send for Program {}
// SAFETY: as above.
unsafe impl Sync for Program {}

/// The first GPU or accelerator. Failing that, and if `any_kind` is set, the first device.
pub(crate) fn device(any_kind: bool) -> Result<Box<dyn Device>, GpuError> {
    let absent = |what: &str| GpuError::Absent(what.into());
    let library = open(&["libOpenCL.so.1"])
        .ok_or_else(|| absent("the OpenCL loader, libOpenCL.so.1, is not installed"))?;
    let cl = Functions::bind(library)?;
    let (mut platforms, mut name) = ([null_mut(); MAX_PLATFORMS as usize], [0; 1024]);
    let kinds = [DEVICE_TYPE_GPU_OR_ACCELERATOR, DEVICE_TYPE_ALL];
    // SAFETY: every pointer is to a local of the size that is passed with it.
    unsafe {
        // With no driver this fails, and leaves the list empty.
        (cl.clGetPlatformIDs)(MAX_PLATFORMS, platforms.as_mut_ptr(), null_mut());
        let find = |kind: &u64| {
            platforms
                .iter()
                .filter(|platform| !platform.is_null())
                .find_map(|&platform| {
                    let mut device = null_mut();
                    let found = call!(
                        cl,
                        clGetDeviceIDs(platform, *kind, 1, &mut device, null_mut())
                    );
                    found.ok().map(|()| device)
                })
        };
        let device = (kinds[..1 + usize::from(any_kind)].iter().find_map(find))
            .ok_or_else(|| absent("OpenCL finds no device; install the card's OpenCL driver"))?;
        call!(
            cl,
            clGetDeviceInfo(
                device,
                DEVICE_NAME,
                name.len(),
                name.as_mut_ptr(),
                null_mut()
            )
        )?;
        let context = create!(
            cl,
            clCreateContext(null(), 1, &device, null_mut(), null_mut())
        )?;
        let handle = create!(
            cl,
            clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), &SOURCE.len())
        )?;
        let built = call!(
            cl,
            clBuildProgram(handle, 1, &device, c"-w".as_ptr(), null_mut(), null_mut())
        );
        if let Err(error) = built {
            let mut log = vec![0; 1 << 16];
            (cl.clGetProgramBuildInfo)(
                handle,
                device,
                PROGRAM_BUILD_LOG,
                log.len(),
                log.as_mut_ptr(),
                null_mut(),
            );
            return Err(GpuError::Failed(format!("{error}: {}", text(&log))));
        }
        Ok(Box::new(Program {
            cl,
            name: text(&name),
            device,
            context,
            handle,
        }))
    }
}

impl Device for Program {
    fn name(&self) -> &str {
        &self.name
    }

    fn queue(&self) -> Result<Box<dyn Queue>, GpuError> {
        let (cl, context, both) = (self.cl, self.context, INPUT_LEN + OUTPUT_LEN);
        let mut queue = Box::new(CommandQueue {
            cl,
            handle: null_mut(),
            kernels: [null_mut(); 2],
            group: BLOCK as usize,
            memory: [null_mut(); 3],
            pinned: null_mut(),
            last: null_mut(),
        });
        // SAFETY: the handles are live, and `queue` frees whatever it has been given.
        unsafe {
            queue.handle = create!(cl, clCreateCommandQueue(context, self.device, 0))?;
            let buffers = [(0, INPUT_LEN), (0, OUTPUT_LEN), (MEM_ALLOC_HOST_PTR, both)];
            for (memory, (flags, len)) in queue.memory.iter_mut().zip(buffers) {
                *memory = create!(
                    cl,
                    clCreateBuffer(context, MEM_READ_WRITE | flags, len, null_mut())
                )?;
            }
            let (handle, staging) = (queue.handle, queue.memory[2]);
            queue.pinned = create!(
                cl,
                clEnqueueMapBuffer(
                    handle,
                    staging,
                    1,
                    MAP_READ_AND_WRITE,
                    0,
                    both,
                    0,
                    null(),
                    null_mut()
                )
            )?
            .cast();
            queue.pinned.write_bytes(0, both);
            for (kernel, name) in queue.kernels.iter_mut().zip(KERNELS) {
                *kernel = create!(cl, clCreateKernel(self.handle, name.as_ptr()))?;
                let (mut most, size) = (0, size_of::<usize>());
                call!(
                    cl,
                    clGetKernelWorkGroupInfo(
                        *kernel,
                        self.device,
                        KERNEL_WORK_GROUP_SIZE,
                        size,
                        &mut most,
                        null_mut()
                    )
                )?;
                queue.group = queue.group.min(most.max(1));
                for (index, memory) in (0..2).zip(&queue.memory) {
                    let memory = std::ptr::from_ref(memory).cast();
                    call!(
                        cl,
                        clSetKernelArg(*kernel, index, size_of::<Handle>(), memory)
                    )?;
                }
            }
        }
        Ok(queue)
    }
}

struct CommandQueue {
    cl: Functions,
    handle: Handle,
    kernels: [Handle; 2],
    /// Threads in a work-group.
    group: usize,
    /// The device's input and output, and the buffer behind `pinned`.
    memory: [Handle; 3],
    pinned: *mut u8,
    /// The event of the last command, while a launch is under way.
    last: Handle,
}

// SAFETY: it owns all its objects, which any one thread may use.
unsafe impl Send for CommandQueue {}

impl Queue for CommandQueue {
    fn buffers(&mut self) -> (&mut [u8], &mut [u8]) {
        // SAFETY: the mapping has this length, is initialised, and lives as long as `self`.
        unsafe { slice::from_raw_parts_mut(self.pinned, INPUT_LEN + OUTPUT_LEN) }
            .split_at_mut(INPUT_LEN)
    }

    fn start(&mut self, shape: Shape) -> Result<(), GpuError> {
        let (cl, queue, kernel) = (&self.cl, self.handle, self.kernels[shape.kernel()]);
        let ([input, output, _], threads) = (self.memory, shape.count.next_multiple_of(self.group));
        // SAFETY: a shape fits the buffers, and the arguments match the kernel's parameters.
        unsafe {
            for (index, number) in (2..).zip(shape.arguments()) {
                call!(
                    cl,
                    clSetKernelArg(kernel, index, 4, (&raw const number).cast())
                )?;
            }
            let wipe = |memory, len, event| {
                call!(
                    cl,
                    clEnqueueFillBuffer(queue, memory, &0, 4, 0, len, 0, null(), event)
                )
            };
            call!(
                cl,
                clEnqueueWriteBuffer(
                    queue,
                    input,
                    0,
                    0,
                    shape.input_len(),
                    self.pinned,
                    0,
                    null(),
                    null_mut()
                )
            )?;
            let launched = call!(
                cl,
                clEnqueueNDRangeKernel(
                    queue,
                    kernel,
                    1,
                    null(),
                    &threads,
                    &self.group,
                    0,
                    null(),
                    null_mut()
                )
            );
            let keys_wiped = wipe(input, shape.keys_len(), null_mut());
            let (results, len) = (self.pinned.add(INPUT_LEN), shape.output_len());
            let fetched = call!(
                cl,
                clEnqueueReadBuffer(queue, output, 0, 0, len, results, 0, null(), null_mut())
            );
            let wiped = wipe(output, len, &raw mut self.last);
            let flushed = call!(cl, clFlush(queue));
            launched
                .and(keys_wiped)
                .and(fetched)
                .and(wiped)
                .and(flushed)
        }
    }

    fn is_done(&mut self) -> Result<bool, GpuError> {
        let (cl, mut status) = (&self.cl, 0);
        // SAFETY: `start` made the event, and it is released once.
        unsafe {
            call!(
                cl,
                clGetEventInfo(
                    self.last,
                    EVENT_COMMAND_EXECUTION_STATUS,
                    4,
                    &mut status,
                    null_mut()
                )
            )?;
            if status > 0 {
                return Ok(false);
            }
            (cl.clReleaseEvent)(std::mem::replace(&mut self.last, null_mut()));
            cl.check("a launch", status)?;
            // Reading an event's status does not synchronise memory.
            call!(cl, clFinish(self.handle)).map(|()| true)
        }
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        let cl = &self.cl;
        let made = |handle: &Handle| !handle.is_null();
        // SAFETY: a queue is dropped only while idle, and each object is released once.
        unsafe {
            if !self.pinned.is_null() {
                (cl.clEnqueueUnmapMemObject)(
                    self.handle,
                    self.memory[2],
                    self.pinned,
                    0,
                    null(),
                    null_mut(),
                );
                (cl.clFinish)(self.handle);
            }
            for kernel in self.kernels.into_iter().filter(made) {
                (cl.clReleaseKernel)(kernel);
            }
            for memory in self.memory.into_iter().filter(made) {
                (cl.clReleaseMemObject)(memory);
            }
            if made(&self.handle) {
                (cl.clReleaseCommandQueue)(self.handle);
            }
        }
    }
}
