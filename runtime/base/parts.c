/* Finding and copying a call's buffers, as the tables describe them. */
#include "base/parts.h"

#include <sys/socket.h>

#include "base/guest.h"

struct walk {
    const struct call *call;
    const struct before *before;
    part_visitor *visit;
    void *context;
};

static struct mmsghdr *header_address(const struct call *call, unsigned argument, unsigned index)
{
    return (struct mmsghdr *)call->args[argument] + index;
}

static bool has_many_headers(const struct call *call, unsigned argument)
{
    return call_row(call->number)->arguments[argument].type == ARGUMENT_MMSGHDR;
}

static uint64_t operand_value(const struct call *call, struct argument argument)
{
    uint64_t value = call->args[argument.operand];
    bool wide = call_row(call->number)->arguments[argument.operand].type == ARGUMENT_LONG;
    return wide ? value : (uint32_t)value;
}

static uint64_t buffer_size(const struct call *call, const struct before *before,
                            struct argument argument)
{
    uint64_t count = operand_value(call, argument);
    switch (argument.length) {
    case LENGTH_ONE:
        count = 1;
        break;
    case LENGTH_RESULT:
        count = MIN(count, (uint64_t)MAX(call->result, 0));
        break;
    case LENGTH_POINTED: {
        uint32_t room = 0, used = 0;
        memcpy(&room, before->bytes[argument.operand], before->sizes[argument.operand] ? 4 : 0);
        guest_copy(&used, (void *)call->args[argument.operand], sizeof used);
        count = MIN(room, used);
        break;
    }
    case LENGTH_BITS:
        count = (count + 63) / 64 * 8;
        break;
    case LENGTH_PAGES:
        count = ROUND_UP(count, PAGE) / PAGE;
        break;
    case LENGTH_HEADED:
        return MIN(count, INT32_MAX / 2) + argument.unit;
    }
    /* The kernel moves less than 2 GB in one call, so it has refused anything larger. */
    return count > INT32_MAX / argument.unit ? 0 : count * argument.unit;
}

void parts_prepare(const struct call *call, struct before *before)
{
    unsigned count = call_row(call->number)->argument_count;
    memset(before->sizes, 0, sizeof before->sizes);
    for (unsigned i = 0; i < count; i++) {
        struct argument argument = call_argument(call, i);
        if (argument.type == ARGUMENT_BUFFER && argument.direction == DIRECTION_INOUT) {
            uint64_t size = buffer_size(call, before, argument);
            if (size <= BEFORE_LIMIT && guest_copy(before->bytes[i], (void *)call->args[i], size))
                before->sizes[i] = size;
        } else if (argument.type == ARGUMENT_MSGHDR || argument.type == ARGUMENT_MMSGHDR) {
            uint32_t headers = has_many_headers(call, i) ? call->args[i + 1] : 1;
            for (uint32_t n = 0; n < MIN(headers, VECTOR_LIMIT); n++) {
                uint32_t room = 0;
                guest_copy(&room, &header_address(call, i, n)->msg_hdr.msg_namelen, sizeof room);
                before->name_room[n] = MIN(room, sizeof(struct sockaddr_storage));
            }
        }
    }
}

static void emit(const struct walk *walk, unsigned argument, unsigned index, uint8_t form,
                 uint64_t size)
{
    struct part part = {.size = size, .index = index, .argument = argument, .form = form};
    if (size)
        walk->visit(walk->context, &part, NULL);
}

static uint64_t vector_size(const struct iovec *vector, size_t count)
{
    uint64_t total = 0;
    struct iovec item;
    for (size_t i = 0; i < count && guest_copy(&item, &vector[i], sizeof item); i++)
        total += item.iov_len;
    return total;
}

static void visit_message(const struct walk *walk, unsigned i, unsigned n, uint8_t direction)
{
    const struct call *call = walk->call;
    bool many = has_many_headers(call, i);
    struct mmsghdr copy = {.msg_len = call->result};
    const struct msghdr *header = &copy.msg_hdr;
    if (!guest_copy(&copy, header_address(call, i, n), many ? sizeof copy : sizeof *header))
        return;
    uint64_t size = vector_size(header->msg_iov, header->msg_iovlen);
    emit(walk, i, n, part_form(SHAPE_MESSAGE_DATA, direction), MIN(size, copy.msg_len));
    if (header->msg_name)
        emit(walk, i, n, part_form(SHAPE_MESSAGE_NAME, direction),
             MIN(header->msg_namelen, walk->before->name_room[n]));
    if (header->msg_control)
        emit(walk, i, n, part_form(SHAPE_MESSAGE_CONTROL, direction), header->msg_controllen);
    if (many || direction == DIRECTION_IN)
        emit(walk, i, n, part_form(SHAPE_MESSAGE_TOTALS, DIRECTION_IN),
             sizeof(struct message_totals));
}

static void visit_buffer(const struct walk *walk, unsigned i, struct argument argument)
{
    const struct call *call = walk->call;
    uint64_t size = buffer_size(call, walk->before, argument);
    if (walk->before->sizes[i]) {
        struct part first = {walk->before->sizes[i], 0, i, part_form(SHAPE_PLAIN, DIRECTION_OUT)};
        walk->visit(walk->context, &first, walk->before->bytes[i]);
    }
    /* An interrupted wait still fills some buffers, such as the time that was left. */
    bool filled = !is_error(call->result) || (call->result == -EINTR && !argument.length);
    if (argument.direction == DIRECTION_OUT)
        emit(walk, i, 0, part_form(SHAPE_PLAIN, DIRECTION_OUT), size);
    else if (filled || argument.direction == DIRECTION_INOUT)
        emit(walk, i, 0, part_form(SHAPE_PLAIN, DIRECTION_IN), size);
}

void parts_visit(const struct call *call, const struct before *before, part_visitor *visit,
                 void *context)
{
    struct walk walk = {call, before, visit, context};
    unsigned count = call_row(call->number)->argument_count;
    for (unsigned i = 0; i < count; i++) {
        struct argument argument = call_argument(call, i);
        if (!call->args[i])
            continue;
        if (argument.type == ARGUMENT_PATH || argument.type == ARGUMENT_STRING) {
            long length = guest_strnlen((char *)call->args[i], PATH_LIMIT - 1);
            emit(&walk, i, 0, part_form(SHAPE_STRING, DIRECTION_OUT), length + 1);
        } else if (argument.type == ARGUMENT_BUFFER) {
            visit_buffer(&walk, i, argument);
        } else if (is_error(call->result)) {
            continue;
        } else if (argument.type == ARGUMENT_IOVEC) {
            emit(&walk, i, 0, part_form(SHAPE_IOVEC, argument.direction), call->result);
        } else if (argument.type == ARGUMENT_MSGHDR) {
            visit_message(&walk, i, 0, argument.direction);
        } else if (argument.type == ARGUMENT_MMSGHDR) {
            for (long n = 0; n < call->result; n++)
                visit_message(&walk, i, n, argument.direction);
        }
    }
}

static bool copy(void *program, void *flat, size_t size, bool to_program)
{
    return to_program ? guest_copy(program, flat, size) : guest_copy(flat, program, size);
}

bool vector_copy(const struct iovec *vector, size_t count, size_t offset, void *flat, size_t size,
                 bool to_program)
{
    for (size_t i = 0; i < count && size; i++) {
        struct iovec item;
        if (!guest_copy(&item, &vector[i], sizeof item))
            return false;
        size_t skipped = MIN(offset, item.iov_len);
        size_t taken = MIN(size, item.iov_len - skipped);
        if (!copy(item.iov_base + skipped, flat, taken, to_program))
            return false;
        offset -= skipped;
        flat += taken;
        size -= taken;
    }
    return !size;
}

static bool copy_totals(const struct call *call, const struct part *part, struct mmsghdr *copy,
                        struct message_totals *totals, bool to_program)
{
    struct mmsghdr *address = header_address(call, part->argument, part->index);
    struct msghdr *header = &copy->msg_hdr;
    if (!to_program) {
        *totals = (struct message_totals){header->msg_namelen, header->msg_controllen,
                                          header->msg_flags, copy->msg_len};
        return true;
    }
    header->msg_namelen = totals->name_size;
    header->msg_controllen = totals->control_size;
    header->msg_flags = totals->flags;
    copy->msg_len = totals->data_size;
    return guest_copy(address, copy,
                      has_many_headers(call, part->argument) ? sizeof *copy : sizeof *header);
}

static bool copy_part(const struct call *call, const struct part *part, size_t offset, void *flat,
                      size_t size, bool to_program)
{
    void *address = (void *)call->args[part->argument];
    enum shape shape = part_shape(part);
    if (shape == SHAPE_PLAIN || shape == SHAPE_STRING)
        return copy(address + offset, flat, size, to_program);
    if (shape == SHAPE_IOVEC)
        return vector_copy(address, (uint32_t)call->args[part->argument + 1], offset, flat, size,
                           to_program);
    struct mmsghdr entry = {.msg_len = call->result};
    const struct msghdr *header = &entry.msg_hdr;
    if (!guest_copy(&entry, header_address(call, part->argument, part->index),
                    has_many_headers(call, part->argument) ? sizeof entry : sizeof *header))
        return false;
    if (shape == SHAPE_MESSAGE_DATA)
        return vector_copy(header->msg_iov, header->msg_iovlen, offset, flat, size, to_program);
    if (shape == SHAPE_MESSAGE_TOTALS)
        return copy_totals(call, part, &entry, flat, to_program);
    address = shape == SHAPE_MESSAGE_NAME ? header->msg_name : header->msg_control;
    return copy(address + offset, flat, size, to_program);
}

bool part_fetch(const struct call *call, const struct part *part, size_t offset, void *to,
                size_t size)
{
    return copy_part(call, part, offset, to, size, false);
}

bool part_store(const struct call *call, const struct part *part, const void *from)
{
    return copy_part(call, part, 0, (void *)from, part->size, true);
}
