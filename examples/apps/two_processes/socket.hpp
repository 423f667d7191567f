#pragma once

// Sends a descriptor and two numbers over a Unix socket. The number of a descriptor means nothing
// in another process, so the kernel has to pass it, as SCM_RIGHTS.

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <stdexcept>

struct message {
    int descriptor;
    std::size_t bytes;
    std::size_t element_size;
};

/// Calls `transfer(header, place of the descriptor)`.
template <class Transfer> void with_header(message& content, const Transfer& transfer) {
    iovec data{&content, sizeof content};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    if (!transfer(header, CMSG_DATA(rights))) throw std::runtime_error("the other process is gone");
}

inline void send_message(int socket, message content) {
    with_header(content, [&](msghdr& header, void* descriptor) {
        std::memcpy(descriptor, &content.descriptor, sizeof(int));
        return sendmsg(socket, &header, MSG_NOSIGNAL) > 0;
    });
}

inline message receive_message(int socket) {
    message content{};
    with_header(content, [&](msghdr& header, const void* descriptor) {
        const bool arrived =
            recvmsg(socket, &header, MSG_CMSG_CLOEXEC) > 0 && header.msg_controllen != 0;
        std::memcpy(&content.descriptor, descriptor, sizeof(int));
        return arrived;
    });
    return content;
}
