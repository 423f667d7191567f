#pragma once

// Stands between ferry and its back end, to count calls and to make them fail.
// Only for a test in a process of its own.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace faults {

enum class kind : unsigned char { failure, out_of_memory, device_fault, unsupported };

/// Opens the back end, and steps in.
void install();

/// Makes the nth call from now fail once, counting from 0: any call, or those of one name.
void fail_once(std::size_t nth, kind how, const std::string& name = {});
/// Makes every call of this name fail.
void fail_always(const std::string& name, kind how);
/// Runs `action` once, just before the next call of this name.
void before_next(const std::string& name, std::function<void()> action);
/// Ends all failing. True if a call did fail.
bool disarm();

/// Waits for all work on the first device, without ferry learning that it has ended.
void await_device();

bool backend_can_allocate(std::size_t bytes);

/// Makes the back end one that has no pool. Before any span is made.
void remove_pool();

// These take the address of a ferry::stream, since this header comes before `import ferry`.

/// From now on it is a trespass if another thread uses the stream, or waits for one of its events.
void reserve(const void* stream);
/// Makes the stream say that it is capturing, on any back end.
void pretend_capture(const void* stream, bool capturing);
/// Queues work that ferry does not know of, as it does not know of a kernel.
void enqueue_unseen(const void* stream, std::function<void()> work);
/// Ends all reservations, and names the trespasses.
std::vector<std::string> trespasses();

/// The calls so far: all, or those of one name.
std::size_t calls(const std::string& name = {});
/// Those made on a thread while it was running a host function.
std::size_t calls_from_host_functions();
/// Allocations, mappings, address ranges and locked ranges that have not been given back.
std::ptrdiff_t memory_outstanding();
/// The kind that the driver's last flat copy was given.
int last_copy_kind();

} // namespace faults
