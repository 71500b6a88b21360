/* Written pages, laid over what the world has. */
#include "model/fs/content.h"

/* A page whose bytes were not kept. Reading it is inconclusive. */
#define UNKNOWN ((uint8_t *)1)
/* How many written pages are kept, over all files. */
#define PAGE_LIMIT (256 * 1024 * 1024 / PAGE)
#define SLOT_LIMIT (64UL * 1024 * 1024 * 1024 / PAGE)
#define BLOCK_SIZE 512

static const uint8_t zeros[PAGE];

uint64_t content_size(const struct inode *inode)
{
    if (inode->content.is_written)
        return inode->content.size;
    if (inode->is_vague && !(inode->known && inode->known->content)) {
        kernel.lacking = inode->dentry;
        kernel_fail(INCONCLUSIVE);
    }
    return base_size(inode);
}

struct stat content_status(const struct inode *inode)
{
    struct stat status = inode->status;
    /* Files in /proc and /sys do not report their size. */
    bool is_untrue = inode->proc_kind || node_has(inode->node, NODE_SIZE_UNTRUE) ||
                     (!inode->content.is_written && !inode->node);
    if (S_ISREG(status.st_mode) && !is_untrue && (uint64_t)status.st_size != content_size(inode)) {
        status.st_size = content_size(inode);
        uint64_t used = inode->content.base_size + inode->content.page_count * PAGE;
        used =
            inode->content.is_written ? MIN(used, (uint64_t)status.st_size) : content_size(inode);
        status.st_blocks = ROUND_UP(used, PAGE) / BLOCK_SIZE;
    }
    return status;
}

static uint8_t *page_at(const struct content *content, uint64_t offset)
{
    return offset / PAGE < content->page_slots ? content->pages[offset / PAGE] : NULL;
}

/* Reads a range that lies in one page. */
static bool read_in_page(const struct inode *inode, uint64_t offset, size_t size,
                         const struct transfer *transfer, size_t done)
{
    const uint8_t *page = page_at(&inode->content, offset);
    if (page) {
        transfer_store(transfer, done, page + offset % PAGE, page == UNKNOWN ? 0 : size);
        return page != UNKNOWN;
    }
    size_t from_base = MIN(size, inode->content.base_size - MIN(offset, inode->content.base_size));
    transfer_zero(transfer, done + from_base, size - from_base);
    return base_read(inode, offset, from_base, transfer, done);
}

static bool read_range(const struct inode *inode, const struct transfer *transfer, size_t size,
                       bool skips_zeros)
{
    const struct content *content = &inode->content;
    if (!content->is_written)
        return !content->is_lost && base_read(inode, transfer->position, size, transfer, 0);
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = transfer->position + done;
        part = MIN(size - done, PAGE - offset % PAGE);
        bool is_zero = offset >= content->base_size && !page_at(content, offset);
        if (!(skips_zeros && is_zero) && !read_in_page(inode, offset, part, transfer, done))
            return false;
    }
    return !content->is_lost;
}

static size_t available(const struct inode *inode, uint64_t offset, size_t wanted)
{
    uint64_t size = content_size(inode);
    return MIN(wanted, size - MIN(offset, size));
}

long content_read(const struct inode *inode, const struct transfer *transfer)
{
    size_t size = available(inode, transfer->position, transfer->size);
    /* A file in /proc has the size 0, whatever it holds. */
    bool is_unseen = !inode->content.is_written && !inode->is_own && !inode->node &&
                     !inode->status.st_size && !base_is_whole(inode);
    if (!is_unseen && read_range(inode, transfer, size, false))
        return size;
    kernel.lacking = inode->dentry;
    return INCONCLUSIVE;
}

bool content_fill(const struct inode *inode, uint64_t offset, void *memory, size_t size)
{
    struct transfer transfer = transfer_of_kernel(memory, size);
    transfer.position = offset;
    kernel.lacking = inode->dentry;
    if (!read_range(inode, &transfer, available(inode, offset, size), true))
        return false;
    kernel.lacking = NULL;
    return true;
}

bool content_is_whole(const struct inode *inode)
{
    const struct content *content = &inode->content;
    for (uint64_t slot = 0; slot < content->page_slots; slot++)
        if (content->pages[slot] == UNKNOWN)
            return false;
    return !content->is_lost &&
           ((content->is_written && !content->base_size) || base_is_whole(inode));
}

static void begin_writing(struct inode *inode)
{
    struct content *content = &inode->content;
    if (!content->is_written)
        content->size = content->base_size = content_size(inode);
    content->is_written = true;
}

static uint8_t **slot_at(struct content *content, uint64_t offset)
{
    uint64_t slot = offset / PAGE;
    if (slot >= SLOT_LIMIT)
        kernel_fail(INCONCLUSIVE);
    if (slot >= content->page_slots) {
        uint64_t count = MAX(slot + 1, 2 * content->page_slots);
        content->pages = memcpy(kernel_allocate(count * sizeof *content->pages), content->pages,
                                content->page_slots * sizeof *content->pages);
        content->page_slots = count;
    }
    return &content->pages[slot];
}

static void drop_page(uint8_t **slot, uint8_t *replacement)
{
    if (*slot > UNKNOWN) {
        kernel_free_block(*slot, PAGE);
        kernel.content_pages--;
    }
    *slot = replacement;
}

/* The page to write a range to, with the rest of it filled in. UNKNOWN if that cannot be done. */
static uint8_t *page_to_write(struct inode *inode, uint64_t offset, size_t size)
{
    uint8_t **slot = slot_at(&inode->content, offset);
    if (*slot > UNKNOWN || (*slot && size < PAGE))
        return *slot;
    if (kernel.content_pages >= PAGE_LIMIT)
        return *slot = UNKNOWN;
    struct transfer whole = transfer_of_kernel(kernel_allocate_block(PAGE), PAGE);
    bool is_known = size == PAGE || read_in_page(inode, ROUND_DOWN(offset, PAGE), PAGE, &whole, 0);
    kernel.content_pages++;
    *slot = whole.buffer;
    if (!is_known)
        drop_page(slot, UNKNOWN);
    return *slot;
}

void content_write(struct inode *inode, const struct transfer *transfer)
{
    struct content *content = &inode->content;
    uint8_t bytes[PAGE];
    begin_writing(inode);
    for (size_t done = 0, part; done < transfer->size; done += part) {
        uint64_t offset = transfer->position + done;
        part = MIN(transfer->size - done, PAGE - offset % PAGE);
        transfer_fetch(transfer, done, bytes, part);
        bool was_kept = page_at(content, offset);
        if (transfer->is_kernels && !transfer->buffer) {
            drop_page(slot_at(content, offset), UNKNOWN);
        } else if (offset < content->base_size || page_at(content, offset) ||
                   memcmp(bytes, zeros, part)) {
            uint8_t *page = page_to_write(inode, offset, part);
            memcpy(page + offset % PAGE, bytes, page == UNKNOWN ? 0 : part);
        }
        content->page_count += !was_kept;
        content->size = MAX(content->size, offset + part);
    }
}

void content_zero(struct inode *inode, uint64_t start, uint64_t end)
{
    struct transfer transfer = transfer_of_kernel((void *)zeros, 0);
    for (end = MIN(end, content_size(inode)); start < end; start += transfer.size) {
        transfer.position = start;
        transfer.size = MIN(end - start, PAGE);
        content_write(inode, &transfer);
    }
}

void content_truncate(struct inode *inode, uint64_t size)
{
    struct content *content = &inode->content;
    if (size)
        begin_writing(inode);
    content->is_written = true;
    content->is_lost &= size != 0;
    for (uint64_t slot = ROUND_UP(size, PAGE) / PAGE; slot < content->page_slots; slot++)
        drop_page(&content->pages[slot], NULL);
    uint8_t *last = page_at(content, size);
    if (last > UNKNOWN)
        memset(last + size % PAGE, 0, PAGE - size % PAGE);
    content->size = size;
    content->base_size = MIN(content->base_size, size);
}
