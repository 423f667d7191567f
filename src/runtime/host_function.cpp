#include "runtime/host_function.hpp"

#include "runtime/driver.hpp"

namespace ferry::detail {
namespace {

class queued_task {
public:
    queued_task(std::unique_ptr<host_task> task, std::shared_ptr<mailbox> failures) noexcept
        : task_(std::move(task)), failures_(std::move(failures)) {
        ++unfinished_host_functions;
    }
    queued_task(const queued_task&) = delete;
    queued_task& operator=(const queued_task&) = delete;
    ~queued_task() {
        task_.reset();
        --unfinished_host_functions;
    }

    static void run(void* self) noexcept {
        const host_function_scope scope;
        const std::unique_ptr<queued_task> mine(static_cast<queued_task*>(self));
        try {
            mine->task_->run();
        } catch (...) {
            mine->failures_->post(std::current_exception());
        }
    }

private:
    std::unique_ptr<host_task> task_;
    std::shared_ptr<mailbox> failures_;
};

} // namespace

void mailbox::post(std::exception_ptr failure) {
    const std::scoped_lock held(mutex_);
    if (!failure_) failure_ = std::move(failure);
}

void mailbox::rethrow_if_any() {
    const std::scoped_lock held(mutex_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void enqueue(timeline& line, std::unique_ptr<host_task> task, std::shared_ptr<mailbox> failures) {
    auto queued = std::make_unique<queued_task>(std::move(task), std::move(failures));
    check(driver().streams->enqueue(line.handle(), queued_task::run, queued.get()));
    (void)queued.release(); // NOLINT(bugprone-unused-return-value): `run` owns it now
}

} // namespace ferry::detail
