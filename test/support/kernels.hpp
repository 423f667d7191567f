#pragma once

// The tests' kernels. Include ferry before this.

// These hide their views from for_each_index, so ferry sees no more of them than of a `<<<>>>`.

/// Adds `amount` to each element.
void launch_add(ferry::device_view<int> values, int amount, const ferry::stream& s);
void launch_copy(ferry::device_view<int> dst, ferry::device_view<const int> src,
                 const ferry::stream& s);
/// Sets element (i, j) to 100 i + j.
void launch_number(ferry::device_grid_view<int, 2> grid, const ferry::stream& s);
/// Writes element `index`, unchecked but for a checked build.
void launch_poke(ferry::device_view<int> values, std::size_t index, const ferry::stream& s);
/// Prints "from a kernel" with printf.
void launch_greeting(const ferry::stream& s);

// These pass their memory as arguments of for_each_index.

/// For each kind of owner, a view, a part and a mirror.
template <class Range>
void add_tracked(Range& values, int amount, ferry::stream_ref s, ferry::call_site site = {});
void copy_tracked(ferry::device_view<int> dst, ferry::device_view<const int> src,
                  ferry::stream_ref s, ferry::call_site site = {});
/// Sums with the view's iterators.
void sum_tracked(ferry::device_view<int> total, ferry::device_view<const int> values,
                 ferry::stream_ref s);
/// Sets `seen[0]` at index 0, and `seen[1]` at index n - 1.
void mark_ends(ferry::device_view<int> seen, std::size_t n, ferry::stream_ref s);

// These call nothing of ferry's, and work only on cuda.
/// Runs until the flag, in device memory, is not 0; or for about ten seconds.
void launch_poll(const int* flag, ferry::native_stream s);
void launch_nothing(ferry::native_stream s);
/// Fills the GPU with blocks of 100 us until the flag is not 0, or for some seconds.
void launch_short_blocks(const int* flag, ferry::native_stream s);
/// Sets cudaDeviceScheduleBlockingSync.
void prefer_blocking_waits();

/// As the CUDA runtime tells it; 0 on other back ends.
std::size_t free_device_memory();

/// Whether the back end's own allocation, such as cudaMalloc, succeeds without ferry's help.
bool raw_allocation_fits(std::size_t bytes);

/// Made in a file that includes ferry, for one that imports it.
ferry::device_span<int> make_in_included_file(int n, int value);

/// Keeps a stream from running its later work until released, or for a minute at most.
/// To ferry it is a kernel, and never a host function.
class hold {
public:
    explicit hold(const ferry::stream& s);
    hold(const hold&) = delete;
    hold& operator=(const hold&) = delete;
    ~hold();

    void release();
    /// From another thread, so that this one can make a call that ought to wait.
    void release_soon();
    [[nodiscard]] bool released() const;

private:
    struct state;
    std::shared_ptr<state> state_;
};
